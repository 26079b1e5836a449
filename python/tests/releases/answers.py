"""Asks a database a question, and compares the answer with a released one."""

import json
import os
import subprocess

from support import BINARY

# Sentences may be reworded, suggestions may get better, and a worker's recent records stop being recent.
ANY = "(any)"
UNSTABLE = {"reason", "warnings"}
RECENT = {"records", "failures", "records_per_minute", "only_failures"}


def ask(database, question):
    """The exit status and the output of a command. An export is lines of text, and all else is JSON."""
    command = [BINARY, *question, "--db", str(database), "--json"]
    done = subprocess.run(command, input="", capture_output=True, text=True)
    assert done.returncode in (0, 3), f"{question}: {done.stderr}"
    lines = done.stdout.splitlines()
    is_text = question[0] == "export" and "tunedb" not in question
    return {"question": question, "status": done.returncode, "output": lines if is_text else [*map(json.loads, lines)]}


def frozen(answer):
    for line in answer["output"]:
        if isinstance(line, dict):
            unstable = UNSTABLE | {"workers": RECENT, "suggest": set(line)}.get(answer["question"][0], set())
            line.update(dict.fromkeys(unstable & line.keys(), ANY))
    return answer


def as_released(value, released):
    """`value` without the members that have been added since. A config or a key has no such members."""
    if released == ANY:
        return ANY
    if isinstance(value, list) and isinstance(released, list):
        return [*map(as_released, value, released), *value[len(released) :]]
    if isinstance(value, dict) and isinstance(released, dict):
        return {
            name: member if name in ("config", "key") and released[name] != ANY else as_released(member, released[name])
            for name, member in value.items()
            if name in released
        }
    return value


def new_postgres(name):
    """The URL of an empty database on the server that scripts/with-postgres starts."""
    server = os.environ["TUNEDB_TEST_POSTGRES"]
    subprocess.run(["psql", "--quiet", f"{server}/postgres", "--command", f"CREATE DATABASE {name}"], check=True)
    return f"{server}/{name}"
