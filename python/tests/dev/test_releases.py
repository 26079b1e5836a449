"""The two promises: what each release stored still opens whole, and what it named is still there."""

import json
import os
import shutil
import sqlite3
import subprocess
import uuid
from contextlib import closing

import pytest

import tunedb
from releases import answers, samples, surface
from support import ROOT, Server, finish, start_python

RELEASES = sorted((ROOT / "tests" / "releases").glob("*/"), key=lambda path: int(path.name))


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def query(database, sql):
    with closing(sqlite3.connect(f"file:{database}?immutable=1", uri=True)) as connection:
        return [value for (value,) in connection.execute(sql)]


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, release, tmp_path):
    if request.param == "sqlite":
        return shutil.copy(release / "tunedb.sqlite", tmp_path)
    if "TUNEDB_TEST_POSTGRES" not in os.environ:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no PostgreSQL; scripts/test starts one")
    url = answers.new_postgres(f"release_{uuid.uuid4().hex}")
    restore = ["psql", "--quiet", "--set", "ON_ERROR_STOP=1", "--file", release / "postgres.sql", url]
    subprocess.run(restore, stdout=subprocess.DEVNULL, check=True)
    return url


@pytest.fixture
def released_server(database, tmp_path):
    server = Server(tmp_path, database=database)
    yield server
    server.stop()


def test_a_released_database_gives_the_same_answers(release, database):
    for released in lines(release / "answers.jsonl"):
        assert answers.as_released(answers.ask(database, released["question"]), released) == released


def test_its_records_keep_their_identity(release, database):
    assert samples.import_files(database, lines(release / "inputs.jsonl")) == 0


def test_its_export_imports_as_the_same_records(release, tmp_path):
    asked = {" ".join(answer["question"]): answer["output"] for answer in lines(release / "answers.jsonl")}
    text = "".join(f"{json.dumps(line)}\n" for line in asked["export --format tunedb"])
    samples.import_files(tmp_path / "new.sqlite", [("all.jsonl", text, [])])
    imported = answers.ask(tmp_path / "new.sqlite", ["records"])["output"]
    assert [(one["id"], one["device"]) for one in imported] == [(one["id"], one["device"]) for one in asked["records"]]


def test_its_tokens_modules_and_jobs_still_work(release, released_server):
    (tokens,) = lines(release / "tokens.jsonl")
    client = tunedb.Client(released_server.address, device="box-a", worker="new", token=tokens["valid"], timeout=60)
    with pytest.raises(tunedb.PermissionDenied):
        client.replace(token=tokens["revoked"]).info()

    (waiting,) = [job for job in client.jobs("queued") if job.tuner == "meta_schedule"]
    client.register_worker(tuners=["meta_schedule"])
    job = client.lease_job()
    assert job.id == waiting.id
    assert json.loads(client.context(job.context_id))[0] == job.key


def test_a_released_spool_is_sent_whole(release, released_server, tmp_path, monkeypatch):
    monkeypatch.setenv("TUNEDB_TOKEN", lines(release / "tokens.jsonl")[0]["valid"])
    spool = shutil.copytree(release / "spool", tmp_path / "released" / released_server.address).parent
    released = lines(release / "spooled.jsonl")

    def command(*words, status=0):
        return json.loads(finish(start_python("-m", "tunedb", *words, "--spool", spool, "--json"), status)[0])

    assert [command("spool")[count] for count in ("waiting", "refused")] == [len(released), 1]
    sent = command("drain", "--server", released_server.address, "--refused", status=3)
    assert [sent[count] for count in ("added", "refused", "waiting")] == [len(released), 1, 0]
    assert answers.as_released(released_server.cli("records", "--source", "spooled"), released) == released


def test_every_released_command_flag_and_python_name_is_still_there(release):
    today = surface.surface()
    for name, parameters in lines(release / "names.jsonl"):
        assert name in today
        positional = parameters[: parameters.index("*")] if parameters else []
        assert today[name][: len(positional)] == positional, name
        assert set(parameters) <= set(today[name]), name


def test_the_latest_release_has_todays_tables_and_rows_in_each():
    database = RELEASES[-1] / "tunedb.sqlite"
    migrations = len(list(ROOT.glob("migrations/sqlite/*.sql")))
    assert query(database, "SELECT count(*) FROM _sqlx_migrations") == [migrations], "run scripts/freeze-release"
    tables = query(database, "SELECT name FROM sqlite_master WHERE type = 'table'")
    assert [table for table in tables if query(database, f"SELECT count(*) FROM {table}") == [0]] == []
