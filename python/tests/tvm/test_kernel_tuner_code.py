"""The real Kernel Tuner measures a kernel again when, and only when, it has changed."""

import json
import shutil
from pathlib import Path

import kernel_tuner
import numpy
import pytest

import tunedb

pytestmark = pytest.mark.filterwarnings("ignore:None of the tunable parameters specify")

ARGUMENTS = [numpy.zeros(1, numpy.float32)]


def source(milliseconds, before=""):
    """A C kernel gives its own time, so a stale one shows in the results."""
    return f'{before}\nextern "C" float work(float *data) {{ return {milliseconds}; }}'


class OnlyTile:
    """A strategy that runs one config."""

    def __init__(self, tile):
        self.tile = tile

    def tune(self, searchspace, runner, options):
        return runner.run([(self.tile,)], options)


class Tuning:
    """Tunes two tiles, and notes whether the last run compiled any."""

    def __init__(self, client):
        self.client = client
        self.compiled = set()

    def times(self, kernel_source, tiles=(1, 2), **keywords):
        self.compiled.clear()
        keywords = {"lang": "C", "quiet": True, "address": self.client, **keywords}
        results, _ = tunedb.kernel_tuner.tune_kernel(
            "work", kernel_source, 64, ARGUMENTS, {"tile": list(tiles)}, **keywords
        )
        return sorted(result["time"] for result in results)


@pytest.fixture
def tuning(client, monkeypatch, tmp_path):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    tuning = Tuning(client)
    real = kernel_tuner.core.DeviceInterface.compile_kernel

    def spy(self, instance, *options):
        tuning.compiled.add(instance.params["tile"])
        return real(self, instance, *options)

    monkeypatch.setattr(kernel_tuner.core.DeviceInterface, "compile_kernel", spy)
    return tuning


def write(name, text):
    """Gives the file's whole path, which differs from folder to folder."""
    path = Path(name).absolute()
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return str(path)


# Each makes the arguments of a kernel that takes `tile + extra` milliseconds.
def text(extra):
    return {"kernel_source": source(f"tile + {extra}")}


def file_name(extra):
    return {"kernel_source": write("work.cc", source(f"tile + {extra}"))}


def path_object(extra):
    return {"kernel_source": Path(file_name(extra)["kernel_source"])}


def list_of_files(extra):
    second = write("extra.cc", f"#define EXTRA {extra}")
    first = write("work.cc", source("tile + EXTRA", f'#include "{second}"'))
    return {"kernel_source": [first, second]}


def generator(extra):
    template = Path(write("template", source(f"TILE + {extra}")))
    return {
        "kernel_source": lambda config: template.read_text().replace("TILE", str(config["tile"]))
    }


def option(extra):
    return {"kernel_source": source("tile + EXTRA"), "compiler_options": [f"-DEXTRA={extra}"]}


def define(extra):
    return {"kernel_source": source("TIME"), "defines": {"TIME": f"tile + {extra}"}}


def define_function(extra):
    return {"kernel_source": source("TIME"), "defines": {"TIME": lambda p: p["tile"] + extra}}


def header_of_a_header(extra):
    write("include/inner.h", f'#pragma once\n#include "outer.h"\n#define EXTRA {extra}')
    folder = Path(write("include/outer.h", '#pragma once\n#include "inner.h"')).parent
    kernel_source = source("tile + EXTRA", "#include <outer.h>")
    return {"kernel_source": kernel_source, "compiler_options": [f"-I{folder}"]}


def forced_header(extra):
    header = write("extra.h", f"#define EXTRA {extra}")
    return {"kernel_source": source("tile + EXTRA"), "compiler_options": ["-include", header]}


@pytest.mark.parametrize(
    "kernel",
    [
        text,
        file_name,
        path_object,
        list_of_files,
        generator,
        option,
        define,
        define_function,
        header_of_a_header,
        forced_header,
    ],
)
def test_an_edit_is_measured_again_and_a_move_is_not(tuning, kernel, tmp_path, monkeypatch):
    assert tuning.times(**kernel(10)) == [11, 12]
    assert tuning.times(**kernel(20)) == [21, 22]

    (tmp_path / "moved").mkdir()
    monkeypatch.chdir(tmp_path / "moved")
    shutil.rmtree(tmp_path / "project")
    assert tuning.times(**kernel(10)) == [11, 12]
    assert tuning.compiled == set()
    assert len({record.code for record in tuning.client.records()}) == 2


def test_a_generators_edit_counts_even_if_it_changes_one_config(tuning):
    assert tuning.times(lambda config: source("tile")) == [1, 2]
    assert tuning.times(lambda config: source("tile" if config["tile"] == 1 else 9)) == [1, 9]


def test_a_generators_edit_counts_in_a_space_too_large_to_generate(tuning):
    def before(config):
        return source("tile")

    def after(config):
        return source(9 if config["tile"] == 10 else "tile")

    large = {"tiles": range(1, 5001), "strategy": OnlyTile(10)}
    assert [tuning.times(before, **large), tuning.times(after, **large)] == [[10], [9]]


def test_the_hash_does_not_change_between_releases(tuning):
    tuning.times(source("tile"), tiles=[1], compiler_options=["-O1"])
    assert next(tuning.client.records()).code == "0758064b16f7f23d"


def test_records_with_no_code_are_only_suggestions(tuning, client):
    client.submit(["work", 64], {"tile": 2}, 0.0001, tuner="kernel_tuner")

    assert tuning.times(source("tile"), strategy=OnlyTile(1), suggestions=1) == [1, 2]
    assert client.best(["work", 64]).config == {"tile": 1}


def test_the_callers_code_replaces_the_hash(tuning, client):
    assert tuning.times(source("tile"), code="v1") == [1, 2]
    assert tuning.times(source("tile /* a comment */"), code="v1") == [1, 2]
    assert tuning.compiled == set()
    assert {record.code for record in client.records()} == {"v1"}


def test_a_cache_file_serves_only_its_own_version(tuning, client):
    parameters = {"tile": [1, 2]}
    plain = {"lang": "C", "quiet": True, "cache": "cache.json"}
    kernel_tuner.tune_kernel("work", source("tile"), 64, ARGUMENTS, parameters, **plain)

    for number, extra in [(1, 10), (2, 20)]:
        with pytest.warns(tunedb.TunedbWarning, match=f"moved to cache.json.old{number}"):
            assert tuning.times(**text(extra), cache="cache.json") == [extra + 1, extra + 2]
    with pytest.warns(tunedb.TunedbWarning, match="moved to cache.json.old3"):
        tuning.times(**text(20), cache="cache.json", toolchain="g++ 99")
    assert tuning.compiled == {1, 2}
    client.flush()
    assert client.import_log("cache.json").added == 0

    def times_in(name):
        return sorted(
            entry["time"] for entry in json.loads(Path(name).read_text())["cache"].values()
        )

    assert [times_in(f"cache.json.old{number}") for number in (1, 2)] == [[1, 2], [11, 12]]
    assert client.import_log("cache.json.old2").added == 0
    # Only the file knows this device's times, and Kernel Tuner itself still reads it.
    assert tuning.times(**text(20), cache="cache.json", toolchain="g++ 99", device_label="new")
    results, _ = kernel_tuner.tune_kernel(
        "work", source("tile"), 64, ARGUMENTS, parameters, **plain
    )
    assert sorted(result["time"] for result in results) == [21, 22]
    assert tuning.compiled == set()


def test_an_exported_cache_holds_one_code_and_serves_only_that(tuning, client):
    tuning.times(**text(10))
    old_code = next(client.records()).code
    tuning.times(**text(20))

    with pytest.raises(tunedb.Error, match="choose one with --code"):
        client.export_log("cache.json", "kernel_tuner")
    client.export_log("cache.json", "kernel_tuner", code=old_code)

    assert tuning.times(**text(10), cache="cache.json", device_label="new") == [11, 12]
    assert tuning.compiled == set()
    with pytest.warns(tunedb.TunedbWarning, match="moved to"):
        assert tuning.times(**text(20), cache="cache.json", device_label="new") == [21, 22]


def test_a_cache_file_does_not_bring_back_a_banned_or_failing_config(tuning, client):
    keywords = {"kernel_source": source("tile"), "tiles": (1, 2, 3), "cache": "cache.json"}
    tuning.times(**keywords)
    code = next(client.records()).code
    client.ban(name="work", config={"tile": 1}, reason="wrong results")
    for _ in range(2):
        client.submit(["work", 64], {"tile": 2}, error="hung", tuner="kernel_tuner", code=code)

    results, environment = tunedb.kernel_tuner.tune_kernel(
        "work", source("tile"), 64, ARGUMENTS, {"tile": [1, 2, 3]}, lang="C", quiet=True,
        address=client, cache="cache.json",
    )  # fmt: skip

    assert environment["best_config"]["tile"] == 3
    assert sorted(result["tile"] for result in results) == [2, 3]


def test_a_ban_by_name_holds_for_a_kernel_that_is_not_stored_yet(tuning, client):
    client.ban(name="WORK", config={"tile": 1}, reason="it hangs")
    client.ban(["work", 128], {"tile": 2}, "another size", tuner="kernel_tuner")

    assert tuning.times(source("tile")) == [2]
    assert tuning.compiled == {2}


def test_a_simulation_leaves_its_file_alone(tuning):
    tuning.times(source("tile"), cache="cache.json")
    tuning.times(source("tile"), tiles=[3])
    before = Path("cache.json").read_text()

    for kernel_source, tiles in [(source("tile"), (1, 2, 3)), (source("7"), (1, 2))]:
        times = tuning.times(kernel_source, tiles, cache="cache.json", simulation_mode=True)
        assert times == list(tiles)
    assert Path("cache.json").read_text() == before


def test_with_a_server_of_release_1_an_edit_is_measured_again_too(tuning, old_server):
    tuning.client = tunedb.Client(old_server.address, device="box", timeout=60)
    tuning.client.submit(["work", 64], {"tile": 1}, 0.0001, tuner="kernel_tuner")

    with pytest.warns(tunedb.TunedbWarning, match="too old to keep the versions"):
        assert tuning.times(**text(10)) == [11, 12]
        assert tuning.times(**text(20)) == [21, 22]
        assert tuning.times(**text(10)) == [11, 12]
    assert tuning.compiled == set()
    assert tuning.client.flush() == tunedb.Delivery(added=5)
