"""The rules by which Inductor's choices are stored, skipped and raced."""

import json
import math
import warnings

import pytest
import torch
from torch._inductor import autotune_process, config, select_algorithm
from torch._inductor.codecache import CacheBase
from torch._inductor.utils import fresh_cache

import tunedb
from inductor_choices import Bench, select
from support import Server, make_token
from tunedb._run import tally

SECONDS = {1: 0.3, 2: 0.1, 3: 0.2, 4: 0.05, 5: 0.4}


@pytest.fixture(autouse=True)
def empty_cache():
    with fresh_cache():
        yield
    tunedb.inductor.uninstall()


@pytest.fixture
def fleet(client):
    """The client of an installed adapter that hides none of its faults."""
    tunedb.inductor.install(client, strict=True)
    return client


def run(tiles, seconds=SECONDS, *, wont_compile=None, **options):
    """The winner, the tiles that were compiled, and those that were timed."""

    def measure(tile):
        if isinstance(seconds[tile], Exception):
            raise seconds[tile]
        return seconds[tile]

    bench = Bench(measure, wont_compile=wont_compile)
    return select(bench, tiles, **options), sorted(bench.compiled), bench.timed


def times_in_local_cache():
    path = CacheBase.get_local_cache_path()
    if not path.exists():
        return {}
    (by_precision,) = json.loads(path.read_text())["cache"]["mm"].values()
    (times,) = by_precision.values()
    return times


def test_a_record_is_readable_and_names_its_machine(server):
    tunedb.inductor.install(server.address, strict=True)

    run([1, 2])

    reader = tunedb.Client(server.address)
    (workload,) = reader.workloads()
    assert workload.name == "mm"
    assert workload.key[1] == {
        "operands": [
            {"dtype": "float32", "size": [4, 8], "stride": [8, 1]},
            {"dtype": "float32", "size": [8, 2], "stride": [2, 1]},
        ],
        "precision": "highest",
        "on": "cpu",
        "threads": torch.get_num_threads(),
    }
    record = next(reader.records())
    assert record.config == {"choice": "tiled_mm", "TILE": 1, "code": record.code}
    assert record.device == tunedb.local_device()
    assert record.toolchain.startswith(f"torch {torch.__version__} ")


def test_known_choices_are_neither_compiled_nor_timed_even_if_they_failed(fleet):
    failures = {"wont_compile": {4: ValueError("too much shared memory")}}
    seconds = {**SECONDS, 5: RuntimeError("invalid argument")}

    assert run([1, 2, 4, 5], seconds, **failures) == (2, [1, 2, 4, 5], [1, 2, 5])
    assert run([1, 2, 4, 5], seconds, **failures) == (2, [], [])
    assert {record.config["TILE"]: record.error_text for record in fleet.records()} == {
        1: "",
        2: "",
        4: "ValueError: too much shared memory",
        5: "RuntimeError: invalid argument",
    }


def test_a_failure_of_the_machine_does_not_count_against_a_choice(fleet):
    full = {**SECONDS, 2: torch.OutOfMemoryError("CUDA out of memory")}

    assert run([1, 2, 4], full, wont_compile={4: OSError("No space left on device")})[0] == 1
    assert run([1, 2, 4]) == (4, [1, 2, 4], [1, 2, 4])


@pytest.mark.parametrize(
    "message",
    [
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR",
        "Triton Error [CUDA]: misaligned address",
        "CUDA error: uncorrectable ECC error encountered",
    ],
)
def test_a_full_or_broken_gpu_does_not_count_against_a_choice(fleet, message):
    assert run([1, 2], {**SECONDS, 2: RuntimeError(message)})[0] == 1
    assert run([1, 2])[0] == 2


def test_a_subprocess_that_gives_no_time_does_not_count_against_a_choice(fleet, monkeypatch):
    def second_times_out(choices):
        return {choice: math.inf if choice.tile == 2 else 1.0 for choice in choices}

    with monkeypatch.context() as patch, config.patch(autotune_in_subproc=True):
        patch.setattr(autotune_process, "get_tuning_process_pool", lambda: None)
        patch.setattr(autotune_process, "benchmark_in_sub_process", second_times_out)
        assert run([1, 2])[0] == 1

    assert run([1, 2])[2] == [1, 2]


def test_a_launch_that_the_timer_refuses_is_a_failure(fleet):
    run([1, 2], {1: 0.1, 2: math.inf})

    assert [record.error_text for record in fleet.records()] == ["", "invalid config"]


def test_new_choices_race_only_the_stored_winner(fleet):
    run([1, 2, 3])

    assert run([1, 2, 3, 4, 5]) == (4, [2, 4, 5], [2, 4, 5])
    assert run([1, 2, 3, 4, 5]) == (4, [], [])
    assert run([1, 3]) == (3, [], [])


def test_a_race_on_a_slow_machine_picks_what_the_next_process_will(fleet):
    run([1, 2, 3])

    winner, _, _ = run([1, 2, 3, 5], {2: 0.9, 5: 0.8})

    assert winner == run([1, 2, 3, 5])[0] == 2


def test_the_runner_up_is_used_if_all_of_a_race_fail(fleet):
    run([1, 2, 3])

    broken = RuntimeError("invalid argument")
    assert run([1, 2, 3, 4], {2: broken, 4: broken}) == (3, [2, 4], [2, 4])


def test_if_every_choice_fails_inductor_says_so_and_all_are_tried_again(fleet):
    broken = RuntimeError("invalid argument")
    with pytest.raises(select_algorithm.NoValidChoicesError):
        run([1, 2], {1: broken, 2: broken})

    assert [record.status for record in fleet.records()] == ["failed", "failed"]
    assert run([1, 2]) == (2, [1, 2], [1, 2])


def test_a_choices_own_error_passes_through(client):
    tunedb.inductor.install(client)

    with pytest.raises(KeyError, match="the user's mistake"):
        run([1, 2], {1: KeyError("the user's mistake")})


@pytest.mark.parametrize("code", ["", "the user's"])
def test_a_choice_with_other_code_is_timed_again(client, code):
    tunedb.inductor.install(client, strict=True, code=code)
    run([1, 2, 3])

    assert run([1, 2, 3], {**SECONDS, 2: 0.9}, sources={2: "relu(a @ b)"}) == (3, [2, 3], [2, 3])
    assert run([1, 2, 3], sources=dict.fromkeys([1, 2, 3], "a @ b + 1"))[2] == [1, 2, 3]
    assert run([1, 2, 3]) == (2, [], [])


def test_shapes_precisions_and_thread_counts_stay_apart(fleet):
    run([1, 2])

    assert run([1, 2], rows=5)[2] == [1, 2]
    with config.patch({"cpp.threads": torch.get_num_threads() + 1}):
        assert run([1, 2])[2] == [1, 2]
    torch.set_float32_matmul_precision("medium")
    try:
        assert run([1, 2])[2] == [1, 2]
    finally:
        torch.set_float32_matmul_precision("highest")
    assert run([1, 2])[2] == []


def test_a_ban_needs_no_digest_and_holds_for_other_code_and_the_local_cache(fleet):
    run([1, 2, 3], local_cache=True)
    fleet.ban(next(fleet.records()).workload_id, {"choice": "tiled_mm", "TILE": 2}, "wrong")

    assert run([1, 2, 3], local_cache=True) == (3, [], [])
    assert run([1, 2, 3], sources=dict.fromkeys([1, 2, 3], "edited")) == (3, [1, 3], [1, 3])


def test_a_job_keeps_its_choice_when_a_faster_time_arrives(fleet):
    run([1, 2])
    slower = next(fleet.records())
    place = {"code": slower.code, "toolchain": slower.toolchain, "tuner": "inductor"}
    fleet.submit(slower.workload_id, slower.config, 0.01, **place)

    assert run([1, 2], new_job=False) == (2, [], [])
    assert run([1, 2]) == (1, [], [])


def test_a_rank_that_finishes_second_takes_the_first_ranks_choice(fleet):
    other_ranks = []

    def seconds(tile):
        if not other_ranks:
            other_ranks.append(run([1, 2], new_job=False)[0])
        return {1: 0.01, 2: 0.5}[tile]

    assert select(Bench(seconds), [1, 2]) == other_ranks[0] == 2


def test_a_collective_is_timed_by_every_rank_whatever_is_stored(fleet):
    run([1, 2])

    assert run([1, 2], is_collective=True) == (2, [1, 2], [1, 2])


def test_the_local_cache_gets_only_what_was_timed_here(fleet):
    with fresh_cache():
        run([1, 2, 3])

    run([1, 2, 3], local_cache=True)
    assert times_in_local_cache() == {}
    run([1, 2, 3, 4], {2: 0.5, 4: 0.25}, local_cache=True)
    assert times_in_local_cache() == {"a @ b-2": 500, "a @ b-4": 250}


def test_times_from_the_local_cache_are_used_but_not_sent(client):
    run([1, 2], local_cache=True)
    tunedb.inductor.install(client, strict=True)

    assert run([1, 2], local_cache=True) == (2, [], [])
    assert list(client.records()) == []


def test_without_a_server_the_local_cache_helps_after_one_warning(server, client):
    tunedb.inductor.install(client)
    run([1, 2], local_cache=True)
    client.flush()
    server.kill()

    with pytest.warns(tunedb.TunedbWarning, match="Lookups miss") as caught:
        results = [run([1, 2], local_cache=True) for _ in range(3)]

    assert results == [(2, [], [])] * 3
    assert [warning.category for warning in caught].count(tunedb.TunedbWarning) == 1


def test_a_refused_token_does_not_stop_the_compile(tmp_path):
    make_token(tmp_path, "admin")
    with Server(tmp_path) as server, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tunedb.inductor.install(server.address, token="unknown")
        assert run([1, 2]) == run([1, 2], rows=5) == (2, [1, 2], [1, 2])

    assert sum("tunes by itself" in str(warning.message) for warning in caught) == 1


def test_a_key_of_an_unknown_form_leaves_inductor_to_itself(client, monkeypatch):
    monkeypatch.setattr(select_algorithm, "create_inputs_key", lambda nodes: "<a new form>")

    tunedb.inductor.install(client)
    with pytest.warns(tunedb.TunedbWarning, match="tunes by itself"):
        assert run([1, 2]) == (2, [1, 2], [1, 2])
    assert list(client.records()) == []

    tunedb.inductor.install(client, strict=True)
    with pytest.raises(SyntaxError):
        run([1, 2])


def test_a_version_without_the_hooks_is_named(client, monkeypatch):
    monkeypatch.delattr(select_algorithm.AlgorithmSelectorCache, "do_autotuning")

    with pytest.warns(tunedb.TunedbWarning, match="has no do_autotuning"):
        tunedb.inductor.install(client)


def test_the_later_install_wins_and_uninstall_ends_it(client):
    tunedb.inductor.install(client, device="first")
    tunedb.inductor.install(client, device="second", strict=True)
    run([1, 2])
    tunedb.inductor.uninstall()

    assert run([1, 2]) == (2, [1, 2], [1, 2])
    assert [record.device for record in client.records()] == ["second", "second"]


def test_each_choice_of_a_process_is_counted_once(client, tmp_path, monkeypatch):
    (tmp_path / "tally").touch()
    monkeypatch.setenv(tally.FILE_VARIABLE, str(tmp_path / "tally"))
    for tiles in ([1, 2, 3], [1, 2, 3], [1, 2, 3, 4]):
        tunedb.inductor.install(client, strict=True)
        run(tiles)
        run(tiles, new_job=False)

    counted = tally.read(tmp_path / "tally")
    assert counted == tally.Tally(hits=1, misses=2, trials_run=3 + 2, trials_saved=3 + 2)
