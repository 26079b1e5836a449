"""The real Kernel Tuner loads the export of a cache that has no problem size, or no times."""

import json

import kernel_tuner
import numpy
import pytest

import tunedb

pytestmark = pytest.mark.filterwarnings(
    "ignore:None of the tunable parameters specify thread block"
)

SPACE = {"tile": [32, 64]}
SOURCE = 'extern "C" float blur(float *data) { return tile; }'
OVERHEADS = {"compile_time": 1.0, "verification_time": 0, "benchmark_time": 1.0}


def exported(server, folder, measured, *flags):
    """Imports a cache whose entries have these values of `measured`, and gives its export."""
    name, values = measured
    entries = {
        str(tile): {"tile": tile, name: value, **OVERHEADS}
        for tile, value in zip(SPACE["tile"], values)
    }
    header = {"device_name": "gpu", "kernel_name": "blur", "objective": name}
    cache = {**header, "tune_params_keys": ["tile"], "tune_params": SPACE, "cache": entries}
    (folder / "old.json").write_text(json.dumps(cache))
    server.cli("import", folder / "old.json", *flags)
    server.cli("export", "--format", "kernel_tuner", "-o", folder / "new.json")
    return folder / "new.json"


def replayed_best(cache, size, **keywords):
    arguments = [numpy.zeros(1, numpy.float32)]
    keywords.update(lang="C", quiet=True, cache=str(cache), simulation_mode=True)
    _, environment = kernel_tuner.tune_kernel("blur", SOURCE, size, arguments, SPACE, **keywords)
    return environment["best_config"]


@pytest.mark.parametrize("flags", [[], ["--workload", '["blur", 64]']])
def test_a_cache_with_no_problem_size_fits_any_size_after_an_export(server, tmp_path, flags):
    cache = exported(server, tmp_path, ("time", [0.5, 0.4]), *flags)

    for size in (64, (512, 512)):
        best = replayed_best(cache, size)
        assert (best["tile"], best["time"]) == (64, 0.4)


def test_a_cache_of_scores_keeps_them_through_an_export(server, tmp_path):
    cache = exported(server, tmp_path, ("score", [0.1, 0.9]))

    best = replayed_best(cache, 64, objective="score", objective_higher_is_better=True)

    assert (best["tile"], best["score"]) == (64, 0.9)


def test_the_adapter_reuses_stored_scores_and_takes_none_for_a_failure(server, client, tmp_path):
    exported(server, tmp_path, ("score", [0.1, 0.9]), "--workload", '["blur", 64]', "--code", "v1")
    arguments = [numpy.zeros(1, numpy.float32)]
    keywords = {"lang": "C", "quiet": True, "address": client, "device_label": "gpu", "code": "v1"}
    keywords.update(objective="score", objective_higher_is_better=True)

    results, _ = tunedb.kernel_tuner.tune_kernel("blur", SOURCE, 64, arguments, SPACE, **keywords)

    assert [result["score"] for result in results if "__error__" not in result] == [0.1, 0.9]
