"""A path means the same to `import_log` and `export_log` as it does to the command line."""

import gzip
import pickle
import shutil
import subprocess
from pathlib import Path

import pytest

import tunedb
from support import BINARY, DATA, ROOT, Server, make_token
from tunedb import _connection
from tunedb.v1 import record_service_pb2 as pb

(TRITON,) = DATA.glob("triton/*/*.json")
(HELION,) = DATA.glob("helion/*.best_config")
RECORDS = DATA / "meta-schedule" / "database_tuning_record.json"
WORKLOADS = DATA / "meta-schedule" / "database_workload.json"
AUTOTVM = DATA / "autotvm" / "tuned.json.log"
# For each format, a file whose records it can export.
SAMPLES = {
    "aiter": DATA / "aiter" / "a8w8_blockscale_tuned_gemm.csv",
    "auto_scheduler": DATA / "auto-scheduler" / "tuned.json",
    "autotvm": AUTOTVM,
    "autotvm_pickle": AUTOTVM,
    "flashinfer": DATA / "flashinfer" / "timed.json",
    "helion": HELION,
    "kernel_tuner": DATA / "kernel-tuner" / "cpu-closed.json",
    "meta_schedule": RECORDS.parent,
    "miopen": DATA / "miopen" / "gfx942130.HIP.3_5_2_1a2b3c4d.ufdb.txt",
    "t4": DATA / "kernel-tuner" / "cpu-closed.json",
    "triton": TRITON,
    "tunableop": DATA / "awkward" / "tunableop-old-library.csv",
    "tunedb": AUTOTVM,
    "vllm_moe": DATA / "awkward" / "E=24,N=640,device_name=NVIDIA_H200_NVL.json",
}
# Each is relative to a folder that holds only the empty folder `old`.
EXPORT_PATHS = [
    "new",
    "new/",
    "new/deeper/",
    "new/file",
    "old",
    "old/",
    "old/file",
    "old/run1_tuning_record.json",
    "new/run1_workload.json",
]


def tree(folder):
    """Everything under a folder: each file with its bytes, and each folder with None."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


def with_old_folder(folder):
    (folder / "old").mkdir(parents=True)
    return folder


def copy(source, destination):
    data = source.read_bytes()
    destination.write_bytes(gzip.compress(data) if destination.suffix == ".gz" else data)


def test_every_format_has_a_sample(client):
    assert sorted(client.info().formats) == sorted(SAMPLES)


@pytest.mark.parametrize("format", SAMPLES)
def test_an_export_writes_what_the_command_writes(server, client, tmp_path, format):
    server.cli("import", SAMPLES[format], "--device", "box")
    successes = 0

    for number, path in enumerate(EXPORT_PATHS):
        by_command = with_old_folder(tmp_path / f"command{number}")
        by_python = with_old_folder(tmp_path / f"python{number}")
        command = [BINARY, "export", "--format", format, "--server", server.address]
        done = subprocess.run([*command, "-o", f"{by_command}/{path}"], capture_output=True)

        if done.returncode == 0:
            exported = client.export_log(f"{by_python}/{path}", format)
            written = {file for file in by_python.rglob("*") if file.is_file()}
            assert set(map(Path, exported.paths)) == written, path
            successes += 1
        else:
            with pytest.raises((tunedb.InvalidArgument, FileNotFoundError)):
                client.export_log(f"{by_python}/{path}", format)
        assert tree(by_python) == tree(by_command), path

    assert successes >= 3


@pytest.mark.parametrize("format", SAMPLES)
def test_an_import_stores_what_the_command_stores(server, client, tmp_path, format):
    server.cli("import", SAMPLES[format], "--device", "box")
    path = client.export_log(tmp_path / "exported", format).paths[0]
    if format in ("aiter", "triton", "vllm_moe"):
        path = client.export_log(f"{tmp_path}/folder/", format).paths[0]
    key = ["scale", 1024] if format == "t4" else None
    flags = ["--workload", '["scale", 1024]'] if key else []

    (tmp_path / "python").mkdir()
    (tmp_path / "command").mkdir()
    with Server(tmp_path / "python") as by_python, Server(tmp_path / "command") as by_command:
        tunedb.Client(by_python.address, device="box", timeout=60).import_log(path, workload=key)
        by_command.cli("import", path, "--device", "box", *flags)

        assert by_python.cli("records") == by_command.cli("records") != []


def test_a_triton_export_lands_where_triton_looks(client, tmp_path):
    client.import_log(TRITON)
    (tmp_path / "cache").mkdir()

    exported = client.export_log(tmp_path / "cache", "triton")

    assert exported.paths == [str(tmp_path / "cache" / TRITON.parent.name / TRITON.name)]


@pytest.mark.parametrize(
    ("records", "workloads", "given"),
    [
        (RECORDS.name, WORKLOADS.name, ""),
        (RECORDS.name, WORKLOADS.name, "/"),
        (RECORDS.name, WORKLOADS.name, f"/{RECORDS.name}"),
        (RECORDS.name, WORKLOADS.name, f"/{WORKLOADS.name}"),
        (f"{RECORDS.name}.gz", f"{WORKLOADS.name}.gz", "/"),
        (f"{RECORDS.name}.gz", WORKLOADS.name, f"/{RECORDS.name}.gz"),
        ("run1_tuning_record.json", "run1_workload.json", "/run1_tuning_record.json"),
        ("run1_tuning_record.json.gz", "run1_workload.json.gz", "/run1_workload.json.gz"),
    ],
)
def test_a_pair_imports_as_with_the_command(server, client, tmp_path, records, workloads, given):
    folder = tmp_path / "pair"
    folder.mkdir()
    copy(RECORDS, folder / records)
    copy(WORKLOADS, folder / workloads)

    imported = client.import_log(f"{folder}{given}")

    (report,) = server.cli("import", f"{folder}{given}", "--device", "box")
    assert imported.refused == 0
    assert (report["added"], report["duplicates"]) == (0, imported.added)
    assert {record.source for record in client.records()} == {str(folder / records)}


def test_a_companion_may_be_anywhere(client, tmp_path):
    (tmp_path / "folder").mkdir()
    shutil.copy(RECORDS, tmp_path / "folder")

    from_folder = client.import_log(tmp_path / "folder", companion=WORKLOADS)
    from_file = client.import_log(tmp_path / "folder" / RECORDS.name, companion=WORKLOADS)

    assert from_folder.added == from_file.duplicates > 0
    with pytest.raises(FileNotFoundError, match=WORKLOADS.name):
        client.import_log(tmp_path / "folder")


def test_records_without_their_workloads_raise(client, tmp_path):
    shutil.copy(RECORDS, tmp_path)

    with pytest.raises(FileNotFoundError) as raised:
        client.import_log(tmp_path / RECORDS.name)

    assert raised.value.filename == str(tmp_path / WORKLOADS.name)


def test_a_name_that_only_ends_like_a_pair_needs_no_companion(client, tmp_path):
    shutil.copy(AUTOTVM, tmp_path / "run1_tuning_record.json")

    assert client.import_log(tmp_path / "run1_tuning_record.json").added == 126


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "{outside}/file", "link/file"])
def test_an_export_never_leaves_its_folder(client, tmp_path, monkeypatch, name):
    outside = tmp_path / "area" / "outside"
    folder = tmp_path / "area" / "folder"
    outside.mkdir(parents=True)
    folder.mkdir()
    (folder / "link").symlink_to(outside)
    before = tree(tmp_path / "area")

    def download(*_):
        yield pb.ExportLogResponse(data=b"{}", file_name=name.format(outside=outside))

    monkeypatch.setattr(client, "_download", download)
    with pytest.raises(tunedb.Error, match="not inside"):
        client.export_log(folder, "triton")

    assert tree(tmp_path / "area") == before


@pytest.fixture(params=["without tokens", "with tokens"])
def release_1_client(request, tmp_path, monkeypatch):
    """A client of a server that lacks `GetFileLayout`: the call goes to a name that none has."""
    method = pb.GetFileLayoutRequest.DESCRIPTOR.full_name
    monkeypatch.setitem(_connection._paths("record"), method, "/tunedb.v1.RecordService/Absent")
    token = make_token(tmp_path, "write") if request.param == "with tokens" else None
    with Server(tmp_path) as server:
        yield tunedb.Client(server.address, device="box", token=token, timeout=60)


def test_with_release_1_single_files_still_work(release_1_client, tmp_path):
    client = release_1_client
    assert client.import_log(AUTOTVM, device="").added == 126
    assert client.import_log(TRITON).added > 0
    assert client.import_log(RECORDS, companion=WORKLOADS).added > 0

    client.export_log(tmp_path / "out.log", "autotvm")
    client.export_log(f"{tmp_path}/cache/", "triton")

    assert (tmp_path / "out.log").read_bytes() == AUTOTVM.read_bytes()
    assert (tmp_path / "cache" / TRITON.parent.name / TRITON.name).is_file()


@pytest.mark.parametrize("path", [RECORDS.parent, RECORDS])
def test_with_release_1_a_pair_imports(release_1_client, path):
    imported = release_1_client.import_log(path)

    assert (imported.added, imported.refused) == (112, 0)


def test_with_release_1_a_missing_companion_raises_unless_it_is_given(release_1_client, tmp_path):
    shutil.copy(RECORDS, tmp_path)

    for path in (tmp_path, tmp_path / RECORDS.name):
        with pytest.raises(FileNotFoundError, match=WORKLOADS.name):
            release_1_client.import_log(path)
    assert release_1_client.import_log(tmp_path, companion=WORKLOADS).added == 112


def test_with_release_1_a_pair_exports_to_a_folder(release_1_client, tmp_path):
    client = release_1_client
    client.import_log(RECORDS.parent)
    area = with_old_folder(tmp_path / "area")

    for folder in (area / "old", area / "new" / "deeper"):
        exported = client.export_log(folder, "meta_schedule")

        assert exported.paths == [str(folder / RECORDS.name), str(folder / WORKLOADS.name)]
        assert client.import_log(folder).duplicates == 112


def test_with_release_1_an_empty_pair_is_still_two_files(release_1_client, tmp_path):
    release_1_client.export_log(tmp_path / "new", "meta_schedule")

    assert tree(tmp_path / "new") == {RECORDS.name: b"", WORKLOADS.name: b""}


def test_a_file_that_was_imported_through_a_link_is_found_by_that_path(client, tmp_path):
    (tmp_path / "link").symlink_to(ROOT / "examples")
    path = tmp_path / "link" / "gpus.log"
    client.import_log(path, device="")
    assert client.create_suite("net", source=path).workloads > 0


def test_an_export_that_release_1_pickled_has_todays_fields():
    exported = tunedb.Exported.__new__(tunedb.Exported)
    vars(exported).update(paths=[], records=0, warnings=[], revision=1)
    assert pickle.loads(pickle.dumps(exported)) == tunedb.Exported([], 0, [], 1)
