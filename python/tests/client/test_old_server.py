"""A server of release 1 ignores new fields, so none may reach it, and no record may be lost."""

import importlib
import json
import pkgutil
import subprocess

import pytest

import tunedb
from old_server import release_1_api
from support import BINARY, DATA, python_command, run_script
from tunedb import _capabilities, v1

LOG = DATA / "autotvm" / "tuned.json.log"
LINE = json.dumps({"tunedb": 1, "tuner": "custom", "key": "gemm", "config": 1, "costs": [0.1]})

NEW_USES = {
    "retract": lambda db: db.retract("bad", code="v1", device="box"),
    "restore": lambda db: db.restore(code="v1", device="box"),
    "relabel": lambda db: db.relabel("other", code="v1", device="box"),
    "records": lambda db: list(db.records(code="v1")),
    "best": lambda db: db.best("gemm", code="v1"),
    "uncounted": lambda db: db.best_many(["gemm"], count=False),
    "compare": lambda db: db.compare("at", 1, "latest"),
    "sources": lambda db: list(db.sources()),
    "best of a client with a code": lambda db: db.replace(code="v1").best("gemm"),
    "stable": lambda db: db.best("gemm", rank="stable"),
    "best_many": lambda db: db.best_many(["gemm"], code="v1"),
    "measured": lambda db: db.measured("gemm", [1], code="v1"),
    "suggest": lambda db: db.suggest("gemm", code="v1"),
    "profile": lambda db: db.profile(code="v1"),
    "watch code": lambda db: db.watch(code="v1"),
    "watch rank": lambda db: db.watch(rank="median"),
    "import code": lambda db: db.import_log(LOG, code="v1"),
    "import toolchain": lambda db: db.import_log(LOG, toolchain="cc 2"),
    "export code": lambda db: db.export_log("out", "tunedb", code="v1"),
    "export rank": lambda db: db.export_log("out", "tunedb", best=True, rank="median"),
    "export policy": lambda db: db.export_log("out", "tunedb", best=True, policy="own"),
    "export dialect": lambda db: db.export_log("out/", "triton", dialect="other"),
    "job": lambda db: db.create_job("gemm", code="v1"),
    "time limit": lambda db: db.create_job("gemm", time_limit=60),
    "leaders": lambda db: list(db.leaders()),
    "confirm jobs": lambda db: db.create_confirm_jobs(doubtful=True),
    "remove worker": lambda db: db.remove_worker("rig"),
    "remove misses": lambda db: db.remove_misses(all=True),
    "export misses": lambda db: db.export_misses("out", "tunableop"),
    "ban": lambda db: db.ban("gemm", 1, "bad"),
    "unban": lambda db: db.unban("gemm", 1),
    "bans": lambda db: list(db.bans()),
    "alias": lambda db: db.alias_devices("box", "crate"),
    "unalias": lambda db: db.unalias_device("box"),
    "c0": lambda db: db.describe_tensor([8, 8], dtype="float16", format="FRACTAL_NZ", c0=32),
}


@pytest.fixture
def old_client(old_server):
    return tunedb.Client(old_server.address, device="box", timeout=60)


def stored(client):
    return [(record.config, record.code, record.toolchain) for record in client.records()]


def test_no_new_field_or_call_is_sent(old_client, client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old_client.submit("gemm", 1, 0.1)
    assert old_client.best("gemm", rank="median").config == 1
    revision = client.info().revision

    for name, use in NEW_USES.items():
        with pytest.raises(tunedb.Unsupported, match="upgrade the server"):
            use(old_client)
        assert client.info().revision == revision, name
    assert not (tmp_path / "out").exists()


def test_a_folder_still_gets_its_one_file(old_server, old_client, tmp_path):
    (source,) = DATA.glob("triton/*/*.json")
    old_client.import_log(source)
    command = [BINARY, "export", "--format", "triton", "--server", old_server.address]

    old_client.export_log(f"{tmp_path}/python/", "triton")
    done = subprocess.run([*command, "-o", f"{tmp_path}/command/"], capture_output=True, text=True)

    assert "too old to fill a folder" in done.stderr
    for folder in ("python", "command"):
        assert (tmp_path / folder / source.parent.name / source.name).is_file()


def test_one_client_follows_an_upgrade_and_a_downgrade(old_server, old_client):
    old_client.submit("gemm", 1, 0.1)
    with pytest.raises(tunedb.Unsupported, match=r'^code: .* capability "code"'):
        old_client.retract("bad", code="v1", device="box")

    old_server.is_upgraded = True
    assert old_client.retract("bad", code="v1", device="box") == 0

    old_server.is_upgraded = False
    with pytest.raises(tunedb.Unsupported):
        old_client.retract("bad", code="v1", device="box")
    assert stored(old_client) == [(1, "", "")]


@pytest.mark.filterwarnings("ignore::tunedb.TunedbWarning")
def test_coded_records_wait_for_an_upgrade_and_hold_up_no_others(old_server, old_client, client):
    old_client.submit("gemm", 2, 0.2, code="v1")
    old_client.submit("gemm", 3, 0.3)
    old_client.submit_line(LINE, toolchain="cc 2")

    with pytest.raises(tunedb.Unsupported, match="unsent records wait in"):
        old_client.flush()
    assert stored(old_client) == [(3, "", "")]
    drained = python_command("drain", status=1)
    assert (drained["waiting"], drained["refused"]) == (2, 0)

    old_server.is_upgraded = True
    assert old_client.flush() == tunedb.Delivery(added=3)
    assert stored(client) == [(3, "", ""), (2, "v1", ""), (1, "", "cc 2")]


def test_another_programs_waiting_records_do_not_fail_a_flush(old_server, old_client):
    script = "import sys, tunedb; tunedb.Client(sys.argv[1], device='a', code='v1').submit(1, 2, 3)"
    assert "upgrade the server" in run_script(script, old_server.address).errors

    old_client.submit("gemm", 1, 0.1)

    assert old_client.flush() == tunedb.Delivery(added=1)
    assert python_command("spool")["waiting"] == 1


def test_lines_go_without_the_clients_toolchain_as_in_release_1(old_client):
    with pytest.warns(tunedb.TunedbWarning, match="stored without 'cc 2'"):
        old_client.replace(toolchain="cc 2").submit_line(LINE)
        assert old_client.flush() == tunedb.Delivery(added=1)


def test_the_tables_have_every_call_and_request_field_that_release_1_lacks():
    api = release_1_api()
    new_calls = set()
    new_fields = set()

    def compare(message):
        released = api.FindMessageTypeByName(message.full_name)
        for field in message.fields:
            if field.name not in released.fields_by_name:
                new_fields.add(f"{message.name}.{field.name}")
            elif field.message_type and field.message_type.file.package == "tunedb.v1":
                compare_once(field.message_type)

    compared = set()

    def compare_once(message):
        if message.full_name not in compared:
            compared.add(message.full_name)
            compare(message)

    def is_released(method):
        try:
            service = api.FindServiceByName(method.containing_service.full_name)
        except KeyError:
            return False
        return method.name in service.methods_by_name

    for method in todays_methods():
        if is_released(method):
            compare_once(method.input_type)
        else:
            new_calls.add(method.input_type.name)

    # The client has its own way to do without this call.
    assert new_calls - {"GetFileLayoutRequest"} == set(_capabilities.NEW_CALLS)
    # It sends none of these.
    unused = {
        "RecordFields.code",
        "ListRecordsRequest.explain_empty",
        "ListWorkloadsRequest.include_best",
        "ImportLogRequest.more_files_follow",
        "ImportLogRequest.held_renewals",
    }
    assert new_fields - unused == set(_capabilities.NEW_FIELDS)


def todays_methods():
    for module in pkgutil.iter_modules(v1.__path__):
        stub = importlib.import_module(f"{v1.__name__}.{module.name}")
        for service in stub.DESCRIPTOR.services_by_name.values():
            yield from service.methods
