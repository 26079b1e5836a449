"""The two promises: what each release stored still opens whole, and what it named is still there.

Adding a migration or a public name needs no new release. One is frozen only when releasing.
"""

import json
import os
import shutil
import subprocess
import uuid

import pytest

import tunedb
from releases import answers, pinned, samples, surface, tables
from support import ROOT, Server, cannot_run, python_command

RELEASES = sorted((ROOT / "tests" / "releases").glob("*/"), key=lambda path: int(path.name))
PINNED = ROOT / "tests" / "pinned" / "1"


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def empty_postgres():
    if "TUNEDB_TEST_POSTGRES" not in os.environ:
        cannot_run("there is no PostgreSQL; scripts/test starts one")
    return answers.new_postgres(f"release_{uuid.uuid4().hex}")


def assert_answers(database, released_answers):
    for released in released_answers:
        today = answers.ask(database, released["question"])
        assert answers.as_released(today, released) == released


def ids_and_devices(records):
    return sorted((record["id"], record["device"] or "") for record in records)


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def tokens(release):
    return json.loads((release / "tokens.jsonl").read_text())


@pytest.fixture(params=["sqlite", "postgres"])
def engine(request):
    return request.param


@pytest.fixture
def database(engine, release, tmp_path):
    return restored(release, engine, tmp_path)


def restored(folder, engine, scratch):
    """A copy of the database that is frozen in `folder`."""
    if engine == "sqlite":
        return shutil.copy(folder / "tunedb.sqlite", scratch)
    url = empty_postgres()
    dump = folder / "postgres.sql"
    restore = ["psql", "--quiet", "--set", "ON_ERROR_STOP=1", "--file", dump, url]
    subprocess.run(restore, stdout=subprocess.DEVNULL, check=True)
    return url


@pytest.fixture
def released_server(database, tmp_path):
    """Today's server on a released database."""
    with Server(tmp_path, database=database) as server:
        yield server


def test_there_is_a_release_to_test():
    assert RELEASES[0].name == "1"


def test_a_released_database_gives_the_same_answers(release, database):
    (revision,) = tables.column(release / "tunedb.sqlite", "SELECT revision FROM head")
    released = json_lines(release / "answers.jsonl")
    assert_answers(database, [answers.after_upgrade(answer, revision) for answer in released])


def test_pinned_reads_keep_release_1s_answers_where_newer_rules_differ(engine, tmp_path):
    database = restored(PINNED, engine, tmp_path)
    released = json_lines(PINNED / "answers.jsonl")
    assert_answers(database, released)

    for change in [
        ["ban", *pinned.GEMM, "--config", '{"tile": 8}', "--reason", "it hangs"],
        ["devices", "alias", "box", "NVIDIA H200"],
        ["retract", "--source", "later.jsonl", "--reason", "noisy"],
    ]:
        answers.ask(database, change)
    assert_answers(database, released)


def test_reads_of_the_latest_revision_follow_the_newer_rules(engine, tmp_path):
    database = restored(PINNED, engine, tmp_path)
    # The knob that tells the configs apart, with its value in release 1 and today.
    winners = {
        "two toolchains": ("tile", 8, 16),
        "failures": ("tile", 8, 16),
        "two spellings": ("tile", 8, 16),
        "retuned file": ("BLOCK_SIZE_M", 16, 64),
        "two hashes": ("kwargs", {"BT": 32}, {"BT": 64}),
    }
    for case, question in pinned.best_questions(database).items():
        knob, released, today = winners[case]
        for flags, wanted in [(["--at", "last"], released), ([], today)]:
            (answer,) = answers.ask(database, [*question, *flags])["output"]
            assert answer["record"]["config"][knob] == wanted, case

    assert samples.import_files(database, pinned.later_files()) == 0


def test_what_release_1_took_for_a_duplicate_under_another_hash_still_adds_nothing(
    engine, tmp_path
):
    database = restored(PINNED, engine, tmp_path)
    (stored,) = [file for file in pinned.later_files() if pinned.NEW_HASH in file.name]
    copy = stored._replace(name=stored.name.replace(pinned.NEW_HASH, "C" * 52))
    assert samples.import_files(database, [copy]) == 0


def test_a_backup_and_a_copy_keep_all_that_was_added_since_release_1(tmp_path):
    database = restored(PINNED, "sqlite", tmp_path)
    # The files go back to their earlier configs.
    samples.import_files(database, pinned.first_files())
    answers.ask(database, ["ban", *pinned.GEMM, "--config", '{"tile": 16}', "--reason", "wrong"])
    answers.ask(database, ["devices", "alias", "box", "crate"])
    backup, postgres = tmp_path / "backup.sqlite", empty_postgres()

    answers.ask(database, ["backup", str(backup)])
    (copied,) = answers.ask(database, ["copy", "--to", postgres])["output"]

    for table in ["revisions", "renewals", "bans", "aliases"]:
        rows = tables.column(backup, f"SELECT count(*) FROM {table}")
        assert rows == [copied["rows"][table]] != [0], table
    latest = [["devices"], ["records"], *pinned.best_questions(database).values()]
    wanted = [answers.ask(database, question) for question in latest]
    for other in [backup, postgres]:
        assert_answers(other, wanted + json_lines(PINNED / "answers.jsonl"))


def test_its_records_keep_their_identity(release, database):
    assert samples.import_files(database, json_lines(release / "inputs.jsonl")) == 0


def test_its_export_imports_as_the_same_records(release, tmp_path):
    outputs = {
        " ".join(answer["question"]): answer["output"]
        for answer in json_lines(release / "answers.jsonl")
    }
    export = "".join(f"{json.dumps(line)}\n" for line in outputs["export --format tunedb"])

    samples.import_files(tmp_path / "new.sqlite", [samples.File("all.jsonl", export, [])])

    imported = answers.ask(tmp_path / "new.sqlite", ["records"])["output"]
    assert ids_and_devices(imported) == ids_and_devices(outputs["records"])


def test_its_tokens_modules_and_jobs_still_work(tokens, released_server):
    client = tunedb.Client(
        released_server.address, device="box-a", worker="new", token=tokens["valid"], timeout=60
    )
    with pytest.raises(tunedb.PermissionDenied):
        client.replace(token=tokens["revoked"]).info()

    (waiting,) = [job for job in client.jobs("queued") if job.tuner == "meta_schedule"]
    client.register_worker(tuners=["meta_schedule"])
    job = client.lease_job()
    assert job.id == waiting.id
    assert samples.module_key(client.context(job.context_id)) == job.key


def test_a_released_spool_is_sent_whole(release, tokens, released_server, tmp_path, monkeypatch):
    monkeypatch.setenv("TUNEDB_TOKEN", tokens["valid"])
    spool = tmp_path / "released"
    shutil.copytree(release / "spool", spool / released_server.address)
    released = json_lines(release / "spooled.jsonl")

    before = python_command("spool", "--spool", spool)
    flags = ["--spool", spool, "--server", released_server.address, "--refused"]
    sent = python_command("drain", *flags, status=3)

    assert (before["waiting"], before["refused"]) == (len(released), 1)
    assert (sent["added"], sent["refused"], sent["waiting"]) == (len(released), 1, 0)
    stored = released_server.cli("records", "--source", "spooled")
    assert answers.as_released(stored, released) == released


def test_every_released_command_flag_and_python_name_is_still_there(release):
    today = surface.surface()
    for name, parameters in json_lines(release / "names.jsonl"):
        assert name in today
        positional = parameters[: parameters.index("*")] if parameters else []
        assert today[name][: len(positional)] == positional, name
        if name in ("tunedb jobs cancel", "tunedb jobs create", "tunedb jobs retry"):
            # Their help listed this flag, but they have always refused it.
            parameters = [flag for flag in parameters if not flag.startswith("--state")]
        assert set(parameters) <= set(today[name]), name


def test_a_released_database_has_rows_in_every_table(release):
    assert tables.empty_tables(release / "tunedb.sqlite") == []


def test_todays_migrations_start_with_the_released_ones(release):
    query = "SELECT version FROM _sqlx_migrations ORDER BY version"
    released = tables.column(release / "tunedb.sqlite", query)
    files = ROOT.glob("migrations/sqlite/*.sql")
    today = sorted(int(file.name.partition("_")[0]) for file in files)
    assert today[: len(released)] == released
