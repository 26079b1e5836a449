"""Writes a release's folder. Run it through scripts/freeze-release, when releasing."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from releases import answers, samples, surface, tables
from support import BINARY, Server, python_command

# Comments, blank lines, and commands that only some versions of psql can read.
UNPORTABLE_LINE = re.compile(
    r"^(--.*|\\(un)?restrict .*|SET (?!client_enc|standard_conf).*|)\n", re.M
)


def write_lines(path, values):
    path.write_text("".join(f"{json.dumps(value)}\n" for value in values))


def freeze_databases(server, folder, token):
    server.cli("backup", folder / "tunedb.sqlite", "--token", token)
    empty = tables.empty_tables(folder / "tunedb.sqlite")
    assert not empty, f"make releases/samples.py put rows in {empty}"
    freeze_postgres(server.database, folder)


def freeze_postgres(database, folder):
    url = answers.new_postgres("frozen")
    copy = [BINARY, "copy", "--db", database, "--to", url]
    subprocess.run(copy, stdout=subprocess.DEVNULL, check=True)
    dump = subprocess.check_output(["pg_dump", "--no-owner", "--no-privileges", url], text=True)
    (folder / "postgres.sql").write_text(UNPORTABLE_LINE.sub("", dump))


def freeze_answers(server, folder):
    asked = [answers.ask(server.database, question) for question in samples.questions()]
    write_lines(folder / "answers.jsonl", map(answers.frozen, asked))


def freeze_spool(server, folder, spool):
    samples.fill_spool(server, spool)
    # The folder that is named after the server is left out: some checkouts cannot hold its colon.
    shutil.copytree(spool / server.address, folder / "spool")

    server.start()
    python_command("drain", "--spool", spool)
    spooled = answers.ask(server.database, ["records", "--source", "spooled"])
    write_lines(folder / "spooled.jsonl", spooled["output"])


def freeze(folder, scratch):
    os.environ["TUNEDB_SPOOL"] = str(scratch / "spool")
    with Server(scratch) as server:
        tokens = samples.fill(server)
        freeze_databases(server, folder, tokens["valid"])
        os.environ["TUNEDB_TOKEN"] = tokens["valid"]
        freeze_answers(server, folder)
        freeze_spool(server, folder, scratch / "left")
    write_lines(folder / "inputs.jsonl", samples.files())
    write_lines(folder / "names.jsonl", surface.surface().items())
    write_lines(folder / "tokens.jsonl", [tokens])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        freeze(Path(sys.argv[1]).resolve(), Path(temporary))
