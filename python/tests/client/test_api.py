"""The client's calls against a real server."""

import gzip
import json
import math
import warnings

import pytest

import tunedb
from support import DATA, Server, run_example

GEMM = ["gemm", 64, 64]
LOG = DATA / "autotvm" / "tuned.json.log"


def test_a_home_made_tuner_reads_its_own_writes(client):
    config = {"tile": 2**53 + 1, "scale": 4.0, "name": "Ü\n"}
    client.submit(GEMM, {"tile": 4}, 0.3)
    client.submit(GEMM, config, [0.1, 0.2], trial_time=1.5, timestamp=7.25)
    client.submit(GEMM, {"tile": 16}, error=MemoryError("too big \udcff"))

    best = client.best(("gemm", 64.0, 64))

    assert (bool(best), best.match, best.config) == (True, "exact", config)
    assert isinstance(best.config["scale"], float)
    record = best.record
    assert (record.costs, record.mean_cost) == ([0.1, 0.2], (0.1 + 0.2) / 2)
    assert (record.trial_time, record.timestamp) == (1.5, 7.25)
    assert (record.device, record.source) == ("box", client.source)
    assert (record.tuner, record.status) == ("custom", "timed")
    (failed,) = client.records(status="failed")
    assert (failed.mean_cost, failed.error_text) == (None, "MemoryError: too big \\udcff")
    assert client.best(record.workload_id).record == record


def test_a_miss_is_false_and_says_why(client):
    client.submit(GEMM, {"tile": 4}, 0.3, device="other")
    client.submit("nan", {}, math.nan)

    never = client.best("conv")
    elsewhere = client.best(GEMM)

    assert (bool(never), never.config, never.miss) == (False, None, "never_tried")
    assert elsewhere.miss == "other_devices"
    assert [choice.device for choice in elsewhere.choices] == ["other"]
    assert client.best("nan").miss == "all_failed"


def test_policy_rank_and_a_target_as_a_dict(client):
    for tile, cost in [(4, 0.1), (4, 0.9), (4, 0.9), (8, 0.2)]:
        client.submit(GEMM, tile, cost, target={"kind": "cuda", "arch": "sm_80"})

    assert client.best(GEMM, target="cuda -arch=sm_80").config == 4
    borrowed = client.best(
        GEMM, target="cuda -arch=sm_80", device="new", policy="closest", rank="median"
    )
    assert (borrowed.config, borrowed.match, borrowed.median_cost) == (8, "arch", 0.2)


def test_lists_and_batches_go_past_a_page(client):
    for size in range(1100):
        client.submit(["gemm", size], {"tile": size}, 0.5)
    assert client.flush().added == 1100

    records = client.records()
    first = next(records)
    client.submit("late", {}, 0.5)
    client.flush()

    assert [record.config["tile"] for record in [first, *records]] == list(range(1100))
    assert [workload.key[1] for workload in client.workloads(name="GEMM")] == list(range(1100))
    keys = [["gemm", size] for size in range(1100)]
    too_long_key = "x" * 70_000
    *hits, invalid = client.best_many([*keys, too_long_key])
    assert [best.config["tile"] for best in hits] == list(range(1100))
    assert invalid.miss == "invalid"
    assert {best.revision for best in hits} == {invalid.revision}


def test_measured_and_top(client):
    for tile, cost in [(1, 0.3), (2, 0.1), (3, None), (4, 0.2)]:
        client.submit(GEMM, {"tile": tile}, cost)

    known = client.measured(GEMM, [{"tile": tile} for tile in (2, 3, 9)])

    assert known == [
        tunedb.Measured(tried=True, measurements=1, best_cost=0.1),
        tunedb.Measured(tried=True, failures=1),
        tunedb.Measured(tried=False),
    ]
    assert [record.config["tile"] for record in client.records(workload=GEMM, top=2)] == [2, 4]


def test_corrections_leave_a_snapshot_as_it_was(client):
    client.submit(GEMM, "good", 0.2)
    client.replace(source="overheated").submit(GEMM, "bad", 0.1)
    snapshot = client.snapshot("release")
    pinned = client.pinned()

    assert client.retract("too hot", source="overheated", dry_run=True) == 1
    assert client.best(GEMM).config == "bad"
    assert client.retract("too hot", source="overheated") == 1
    assert [record.retraction_reason for record in client.records(retracted=True)] == ["too hot"]
    assert client.best(GEMM).config == "good"
    assert client.best(GEMM, at="release").config == pinned.best(GEMM).config == "bad"
    assert client.restore(source="overheated") == 1
    assert client.relabel("rack", source="overheated") == 1
    assert [(device.name, device.records) for device in client.devices()] == [
        ("box", 1),
        ("rack", 1),
    ]
    assert list(client.snapshots()) == [snapshot]
    coverage = client.workload(GEMM).coverage
    assert sorted((row.device, row.best_cost) for row in coverage) == [("box", 0.2), ("rack", 0.1)]
    with pytest.raises(tunedb.AlreadyExists):
        client.snapshot("release")


def test_a_log_goes_in_and_comes_out(client, tmp_path):
    lines = LOG.read_text().splitlines()
    packed = tmp_path / "log.gz"
    packed.write_bytes(gzip.compress(LOG.read_bytes() + b"{torn\n"))

    imported = client.import_log(packed, device="")
    exported = client.export_log(tmp_path / "out.log", "autotvm")

    assert imported.added == exported.records == len(lines)
    assert [problem.line for problem in imported.problems] == [len(lines) + 1]
    assert (tmp_path / "out.log").read_text().splitlines() == lines
    with pytest.raises(tunedb.InvalidArgument, match="format"):
        client.export_log(tmp_path / "out.log", "no such format")
    assert (tmp_path / "out.log").read_text().splitlines() == lines
    with pytest.raises(FileNotFoundError):
        client.import_log(tmp_path / "absent.log")


def test_a_backup_can_be_served(client, tmp_path):
    client.submit(GEMM, {"tile": 4}, 0.3)
    (tmp_path / "copy").mkdir()
    client.backup(tmp_path / "copy" / "tunedb.sqlite")

    with Server(tmp_path / "copy") as copy:
        assert tunedb.Client(copy.address, device="box").best(GEMM).config == {"tile": 4}
        with pytest.raises(tunedb.AlreadyExists):
            client.backup(copy.database)


def test_tensors(client):
    shape = [1, 1, 224, 224]
    storage = {"origin_format": "NCHW", "format": "NC1HWC0", "dtype": "DT_FLOAT16"}
    described = client.describe_tensor(shape, **storage)
    with_attrs = client.describe_tensor(shape, **storage, attrs={"a": [12]})
    client.submit(GEMM, {}, 0.1)
    tensor = tunedb.Tensor(
        name="a",
        shape=described.shape,
        dtype="float16",
        byte_size=described.byte_size,
        descriptor=with_attrs.descriptor,
    )
    client.attach_tensors(GEMM, [tensor])

    assert (described.shape, described.byte_size) == ([1, 1, 224, 224, 16], 224 * 224 * 16 * 2)
    assert len(with_attrs.descriptor) > len(described.descriptor) > 0
    assert client.best(GEMM, include_tensors=True).tensors == [tensor]
    assert client.workload(GEMM).tensors == [tensor]


def test_mistakes_raise_and_name_their_cause(client):
    with pytest.raises(tunedb.NotFound) as unknown:
        client.workload("conv")
    assert unknown.value.code == "NOT_FOUND"
    assert unknown.value.reason.isupper()
    with pytest.raises(tunedb.Error, match="no-such-snapshot"):
        client.best(GEMM, at="no-such-snapshot")
    with pytest.raises(tunedb.InvalidArgument, match="own, closest, tvm"):
        client.best(GEMM, policy="nearest")
    with pytest.raises(TypeError, match="devcie"):
        client.retract("typo", source="run", devcie="box")
    with pytest.raises(tunedb.InvalidArgument, match="ids"):
        client.retract("nothing", device="box", ids=[])
    with pytest.raises(TypeError, match="costs"):
        client.submit(GEMM, {}, "0.1")
    with pytest.raises(TypeError, match="JSON"):
        client.submit(GEMM, {"tiles": {1, 2}}, 0.1)
    assert "autotvm" in client.info().formats


def test_unnamed_records_warn_once_and_stay_unnamed(server):
    client = tunedb.Client(server.address)
    line = json.loads(LOG.read_text().splitlines()[0])
    line["input"][0] = "cuda -model=v100"
    client.submit(GEMM, 1, 0.1, target="cuda -model=v100")
    client.submit_line(json.dumps(line))

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        client.submit(GEMM, 2, 0.1, target="cuda -model=unknown")
        client.submit(GEMM, 3, 0.1)

    (warning,) = caught
    assert f"tunedb relabel --source {client.source}" in str(warning.message)
    assert warning.filename == __file__
    assert [record.device for record in client.records()] == ["v100", "v100", "", ""]


@pytest.mark.parametrize("model", ["x86_64", "aarch64"])
def test_an_instruction_set_names_no_device(server, model):
    for target in (f"llvm -model={model}", {"kind": "llvm", "model": model}):
        with pytest.warns(tunedb.TunedbWarning, match="no device named"):
            tunedb.Client(server.address).submit(GEMM, 1, 0.1, target=target)


def test_a_context_that_names_its_device_needs_no_label(server):
    client = tunedb.Client(server.address)
    line = '"8":{"tile":8,"time":1.0}'

    def header(device):
        names = {"device_name": device, "kernel_name": "work", "problem_size": 64}
        return json.dumps({**names, "tune_params_keys": ["tile"], "tune_params": {"tile": [8]}})

    client.submit_line(line, format="kernel_tuner", context=header("A100"))
    with pytest.warns(tunedb.TunedbWarning, match="no device named"):
        client.submit_line(line, format="kernel_tuner", context=header("x86_64"))


def test_the_example_runs(server, client):
    assert "best" in run_example("custom_tuner.py", server)
    assert [device.name for device in client.devices()] == [tunedb.local_device()]
