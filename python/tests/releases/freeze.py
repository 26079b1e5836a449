"""Writes a release's folder. Run it through scripts/freeze-release."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from releases import answers, samples, surface
from support import BINARY, Server, finish, start_python


def write_lines(path, values):
    path.write_text("".join(f"{json.dumps(value)}\n" for value in values))


def dump_postgres(database, path):
    url = answers.new_postgres("frozen")
    subprocess.run([BINARY, "copy", "--db", database, "--to", url], stdout=subprocess.DEVNULL, check=True)
    text = subprocess.check_output(["pg_dump", "--no-owner", "--no-privileges", url], text=True)
    # Without what only some versions of psql can read.
    path.write_text(re.sub(r"^(--.*|\\(un)?restrict .*|SET (?!client_enc|standard_conf).*|)\n", "", text, flags=re.M))


def freeze(folder, scratch):
    os.environ["TUNEDB_SPOOL"] = str(scratch / "spool")
    server = Server(scratch)
    try:
        valid, revoked = samples.fill(server)
        server.cli("backup", folder / "tunedb.sqlite", "--token", valid)
        dump_postgres(server.database, folder / "postgres.sql")
        (gemm,) = server.cli("workloads", "gemm", "--tuner", "custom", "--token", valid)
        os.environ.update(TUNEDB_TOKEN=valid, GEMM_ID=gemm["id"])
        asked = [answers.frozen(answers.ask(server.database, question)) for question in samples.questions()]
        samples.fill_spool(server, scratch / "left")
        # Without the folder that is named after the server, whose colon some checkouts cannot hold.
        shutil.copytree(scratch / "left" / server.address, folder / "spool")

        server.start()
        finish(start_python("-m", "tunedb", "drain", "--spool", scratch / "left"))
        spooled = answers.ask(server.database, ["records", "--source", "spooled"])
    finally:
        server.stop()
    write_lines(folder / "answers.jsonl", asked)
    write_lines(folder / "spooled.jsonl", spooled["output"])
    write_lines(folder / "inputs.jsonl", samples.files())
    write_lines(folder / "names.jsonl", surface.surface().items())
    write_lines(folder / "tokens.jsonl", [{"valid": valid, "revoked": revoked}])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        freeze(Path(sys.argv[1]).resolve(), Path(temporary))
