"""How the adapter sits in Triton, and that the user's program runs whatever happens to it."""

import socket
import sys
import warnings
from pathlib import Path

import pytest
import triton
from triton.runtime.autotuner import Autotuner

import tunedb
from support import Server, make_token
from triton_pods import BLOCKS, MILLIS, autotuned, configs, fill, grid, launch, pod
from triton_stand_in import Tensor
from tunedb.triton import _code, _hook

ALL = list(BLOCKS)


def calls_into_tunedb(action):
    """The names of the package's functions that `action` calls."""
    package = str(Path(tunedb.__file__).parent)
    names = []

    def note(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(package):
            names.append(frame.f_code.co_name)

    sys.setprofile(note)
    try:
        action()
    finally:
        sys.setprofile(None)
    return names


def tunedb_warnings(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        action()
    return [str(it.message) for it in caught if it.category is tunedb.TunedbWarning]


def tune_two_kernels_as_triton_would():
    assert launch() == (ALL, 64)
    assert launch(autotuned([16, 32])) == ([16, 32], 32)


def test_later_launches_never_enter_the_adapter(client):
    tunedb.triton.install(client)
    kernel = autotuned()

    assert "_check_disk_cache" in calls_into_tunedb(lambda: launch(kernel))
    assert calls_into_tunedb(lambda: launch(kernel)) == []
    assert calls_into_tunedb(lambda: launch(kernel, length=100)) == []


def test_it_reaches_kernels_from_before_and_after_install(client):
    pod(client)
    tunedb.triton.uninstall()
    before = autotuned()

    assert pod(client, before) == ([], 64)
    assert pod(client) == ([], 64)


def test_the_later_install_wins_and_one_uninstall_undoes_both(client):
    untouched = dict(vars(Autotuner))
    tunedb.triton.install(client, device="first")
    tunedb.triton.install(client, device="second")
    kernel = autotuned()

    assert launch() == (ALL, 64)
    assert [record.device for record in client.records()] == ["second"] * 4
    tunedb.triton.uninstall()
    assert dict(vars(Autotuner)) == untouched
    assert kernel.cache_results is False
    assert launch(kernel) == (ALL, 64)


def test_install_asks_neither_the_server_nor_the_gpu():
    triton.runtime.driver.set_active(object())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(0.5)
        tunedb.triton.install(f"127.0.0.1:{listener.getsockname()[1]}", strict=True)

        with pytest.raises(socket.timeout):
            listener.accept()


def test_a_warm_up_that_lists_configs_gets_them_all(client):
    pod(client)
    kernel = autotuned()

    def warm_up():
        assert len(kernel.warmup(Tensor(4096, 16), 4096, 16, grid=grid)) == len(BLOCKS)
        # As vLLM does.
        kernel.nargs = {}
        assert kernel.prune_configs({"width": 16}) == kernel.configs

    assert calls_into_tunedb(warm_up) == []


def test_a_launch_that_only_compiles_stores_nothing(client):
    tunedb.triton.install(client)
    kernel = autotuned(do_bench=lambda run, quantiles: run() or [1e-6] * 3)

    kernel.run(Tensor(4096, 16), 4096, 16, grid=grid, warmup=True)

    assert list(client.records()) == []


def subclassed(cls):
    return cls(fill, fill.arg_names, configs(), ["width"], None, None)


def test_a_subclass_with_its_own_run_and_pruning_is_served(client):
    class Library(Autotuner):
        def run(self, *args, **kwargs):
            return super().run(*args, **kwargs)

        def prune_configs(self, kwargs):
            return self.configs[:2]

    assert pod(client, subclassed(Library)) == ([16, 32], 32)
    assert pod(client, subclassed(Library)) == ([], 32)


def test_a_library_that_replaces_run_keeps_its_own_choice(client, monkeypatch):
    def first_config_only(self, *args, **kwargs):
        self.nargs = dict(zip(self.arg_names, args))
        return self.fn.run(*args, **kwargs, **self.prune_configs(kwargs)[0].all_kwargs())

    pod(client)
    monkeypatch.setattr(Autotuner, "run", first_config_only)

    assert pod(client) == ([], 16)


def test_a_subclass_with_its_own_disk_cache_does_not_find_it_switched_on(client):
    class Library(Autotuner):
        def check_disk_cache(self, *_):
            raise AssertionError("the user never asked for it")

    assert pod(client, subclassed(Library)) == (ALL, 64)


def test_a_config_that_a_library_put_into_the_cache_stands(client):
    pod(client)
    kernel = autotuned()
    kernel.cache[16, "float32"] = kernel.configs[0]

    assert pod(client, kernel) == ([], 16)


def test_a_hit_leaves_what_tritons_users_read(client, monkeypatch, capsys):
    monkeypatch.setenv("TRITON_PRINT_AUTOTUNING", "1")
    pod(client)
    assert "best config selected: BLOCK: 64" in capsys.readouterr().out
    kernel = autotuned()

    pod(client, kernel)

    medians = {it.kwargs["BLOCK"]: timing[0] for it, timing in kernel.configs_timings.items()}
    assert medians == pytest.approx({block: MILLIS[block] for block in BLOCKS})
    assert kernel.best_config is kernel.configs[2]


def test_an_error_of_the_users_kernel_passes_through(client):
    error = RuntimeError("illegal memory access")

    def do_bench(run, quantiles):
        raise error

    kernel = autotuned(do_bench=do_bench)
    with pytest.raises(RuntimeError) as raised:
        pod(client, kernel)

    assert raised.value is error
    assert kernel.do_bench is do_bench
    assert list(client.records()) == []


def test_an_outage_gives_one_warning_for_all_kernels(server, client):
    server.kill()
    tunedb.triton.install(client, suggestions=1)

    messages = tunedb_warnings(tune_two_kernels_as_triton_would)

    assert len([message for message in messages if "Records wait" not in message]) == 1
    assert launch(length=7, millis={}) == ([], 64), "ranks still agree"


def test_an_old_server_gives_one_warning(old_server):
    tunedb.triton.install(old_server.address, device="box")

    (message,) = tunedb_warnings(tune_two_kernels_as_triton_would)

    assert "too old" in message


def test_a_refused_token_gives_one_warning(tmp_path):
    make_token(tmp_path, "admin")
    with Server(tmp_path) as server:
        tunedb.triton.install(server.address, device="box", token="wrong")

        messages = tunedb_warnings(tune_two_kernels_as_triton_would)

    (message,) = [message for message in messages if "Records wait" not in message]
    assert "PermissionDenied" in message


def test_a_fault_in_the_adapter_gives_one_warning_or_raises_if_strict(client, monkeypatch):
    monkeypatch.setattr(_code, "code_of", lambda call: {}["an attribute that Triton dropped"])
    tunedb.triton.install(client)

    (message,) = tunedb_warnings(tune_two_kernels_as_triton_would)

    assert "an attribute that Triton dropped" in message
    with pytest.raises(KeyError):
        pod(client, strict=True)


def test_a_triton_without_the_hook_is_left_alone(client, monkeypatch):
    monkeypatch.setattr(_hook, "_tritons_check", None)

    with pytest.warns(tunedb.TunedbWarning, match="lacks the hook"):
        assert pod(client) == (ALL, 64)
    assert list(client.records()) == []
    with pytest.raises(tunedb.Unsupported):
        tunedb.triton.install(client, strict=True)


def test_a_clients_target_does_not_hide_the_stored_trials(client):
    targeted = client.replace(target="cuda")
    assert pod(targeted).timed
    assert pod(targeted).timed == []
