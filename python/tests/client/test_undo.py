"""The log, reverts and checks."""

import contextlib
import sqlite3

import pytest

import tunedb
from support import Server, make_token

GEMM = ["gemm", 64]


def test_what_a_token_did_is_listed_and_taken_back(tmp_path):
    admin_token, leaked_token = make_token(tmp_path, "admin"), make_token(tmp_path, "write")
    with Server(tmp_path) as server:
        admin = tunedb.Client(server.address, token=admin_token, device="box", timeout=60)
        leaked = admin.replace(token=leaked_token)
        admin.submit(GEMM, {"tile": 4}, 0.5)
        admin.flush()
        leaked.relabel("nowhere", device="box")
        leaked.alias_devices("box", "crate")

        alias, relabel, submit = admin.log()
        assert (alias.action, alias.aliased) == ("alias", [("box", "crate")])
        assert (relabel.revision, relabel.relabelled, relabel.label) == (2, 1, "nowhere")
        assert (submit.added, submit.source, submit.reverted) == (1, admin.source, None)
        assert list(admin.log(token_id=relabel.token_id, last_revision=2)) == [relabel]
        with pytest.raises(tunedb.PermissionDenied):
            leaked.revert(1)

        assert admin.revert(token_id=relabel.token_id, dry_run=True).revision == 3
        reverted = admin.revert(token_id=relabel.token_id)
        assert (reverted.revision, reverted.relabelled, reverted.aliases) == (4, 1, 1)
        assert admin.best(GEMM).config == {"tile": 4}
        assert next(admin.log(action="revert")).reverted == range(2, 4)


def test_a_revert_warns_of_what_it_leaves(client):
    client.submit(GEMM, {"tile": 4}, 0.5)
    client.relabel("crate", device="box")
    client.relabel("shelf", device="crate")

    with pytest.warns(tunedb.TunedbWarning, match="1 of the changes was left"):
        reverted = client.revert(2)
    assert (reverted.changed, reverted.left) == (False, 1)
    assert client.revert(2, 3).relabelled == 1


def test_a_check_names_damage(tmp_path, client):
    client.submit(GEMM, {"tile": 4}, 0.5)
    client.flush()
    assert client.check() == tunedb.Checked(True, 1, 1, 0, [])

    (database,) = tmp_path.glob("*.sqlite")
    with contextlib.closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE records SET hash = hash - 1")
    checked = client.check()
    assert (checked.ok, checked.problems) == (False, ["records: record 1 does not match its id"])


def test_an_older_server_is_named_as_too_old(old_server):
    client = tunedb.Client(old_server.address, timeout=60)
    for call in [lambda: list(client.log()), lambda: client.revert(1), client.check]:
        with pytest.raises(tunedb.Unsupported, match="undo"):
            call()
