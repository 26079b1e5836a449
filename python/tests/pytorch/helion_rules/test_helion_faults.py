"""A server that is away or refuses, configs that do not fit, and errors in a search."""

import warnings

import pytest

import tunedb
import tunedb.helion
from helion_pods import (
    FIRST,
    FIRST_WINS,
    NO_SEARCH,
    SECOND,
    SECOND_WINS,
    THIRD,
    edited,
)
from helion_stand_ins import matrices, new_kernel
from support import Server, make_token
from tunedb import _adapter, _faults


@pytest.mark.parametrize(
    "values",
    [
        {"indexing": "print('hello')"},
        {"advanced_controls_file": "controls.bin"},
        {"advanced_controls_file": "pointer"},
        {"block_sizes": [1, 2, 4]},
        {"no_such_setting": 1},
    ],
)
def test_a_config_that_is_not_the_kernels_own_is_not_used(new_pod, client, values):
    new_pod().run(FIRST_WINS)
    (record,) = client.records()
    place = {"device": record.device, "code": record.code, "toolchain": record.toolchain}
    client.submit(record.workload_id, {**record.config, **values}, 0.01, tuner="helion", **place)

    with pytest.warns(tunedb.TunedbWarning, match="is not used"):
        assert new_pod().run(SECOND_WINS) == SECOND


def test_with_the_server_away_the_local_cache_has_every_earlier_hit(new_pod, server):
    new_pod().run(FIRST_WINS)
    pod = new_pod()
    pod.run(NO_SEARCH)
    server.kill()

    with pytest.warns(tunedb.TunedbWarning, match="Lookups miss"):
        assert pod.run(NO_SEARCH) == FIRST


def count_warnings_of_two_kernels(pod):
    stopwatch = pod.start(FIRST_WINS)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", tunedb.TunedbWarning)
        assert new_kernel().autotune(matrices(), force=False).block_sizes == FIRST
        stopwatch.times += SECOND_WINS
        assert new_kernel(edited()).autotune(matrices(), force=False).block_sizes == SECOND
    return sum("Records wait" not in str(warning.message) for warning in caught if is_ours(warning))


def is_ours(warning):
    return warning.category is tunedb.TunedbWarning


def test_an_outage_costs_one_warning(new_pod, server):
    server.kill()

    assert count_warnings_of_two_kernels(new_pod()) == 1


def test_a_refused_token_costs_one_warning_unless_the_client_is_strict(new_pod, tmp_path):
    folder = tmp_path / "guarded"
    folder.mkdir()
    make_token(folder, "admin")
    with Server(folder) as server:
        stranger = tunedb.Client(server.address, token="unknown", timeout=60)

        assert count_warnings_of_two_kernels(new_pod(stranger)) == 1
        with pytest.raises(tunedb.PermissionDenied):
            new_pod(stranger).run(FIRST_WINS, options={"strict": True})


def test_an_error_in_a_search_passes_through_and_leaves_the_settings(new_pod, client):
    client.ban(config={"block_sizes": THIRD}, name="add", reason="wrong results")
    stopwatch = new_pod().start(FIRST_WINS)
    stopwatch.times = [0.1, "not a time"]
    kernel = new_kernel()

    with pytest.raises(TypeError):
        kernel.autotune(matrices(), force=False)

    assert kernel.settings.autotune_config_filter is None
    assert list(client.records()) == []


def test_an_outage_ends_no_program_whose_warnings_are_errors(new_pod, server, monkeypatch, capsys):
    monkeypatch.setattr(_faults, "report", _adapter.report)
    server.kill()

    with warnings.catch_warnings():
        warnings.simplefilter("error", tunedb.TunedbWarning)
        assert new_pod().run(FIRST_WINS) == FIRST

    assert "Lookups miss" in capsys.readouterr().err


def test_ranks_agree_though_the_server_is_too_old(new_pod, old_server, tmp_path, monkeypatch):
    stopwatch = new_pod(tunedb.Client(old_server.address, timeout=60)).start(FIRST_WINS)
    with pytest.warns(tunedb.TunedbWarning, match="too old"):
        assert new_kernel().autotune(matrices(), force=False).block_sizes == FIRST

    monkeypatch.setenv("HELION_CACHE_DIR", str(tmp_path / "another rank"))
    stopwatch.times += SECOND_WINS
    assert new_kernel().autotune(matrices(), force=False).block_sizes == FIRST
