"""docs/commands.md says what the commands' help says."""

from support import BINARY, ROOT, finish, start_python


def test_the_page_is_current(monkeypatch):
    monkeypatch.setenv("TUNEDB_BIN", BINARY)
    script = ROOT / "scripts" / "command_reference.py"

    fresh = finish(start_python(script)).output

    committed = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert committed == fresh, f"write it again, as the top of {script} says"
