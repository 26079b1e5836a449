"""The server that the Python benchmarks share."""

import runpy

from support import BINARY, ROOT


def test_what_the_server_logs_is_shown(monkeypatch, capfd):
    monkeypatch.setenv("TUNEDB_BIN", BINARY)
    monkeypatch.setenv("TUNEDB_LOG", "info")
    serve = runpy.run_path(str(ROOT / "benches" / "python_server.py"))["serve"]

    with serve() as server:
        database = server.folder / "tunedb.sqlite"

    assert str(database) in capfd.readouterr().err
