"""Asks a database a question, and compares the answer with a released one."""

import json
import os
import subprocess

from support import BINARY

# This stands in a released answer for a value that may change.
ANY = "(any)"
# Sentences may be reworded.
SENTENCES = {"reason", "warnings"}
# A worker's recent records stop being recent.
RECENT = {"records", "failures", "records_per_minute", "only_failures"}
# A database's size depends on its engine.
SIZES = {"bytes_before", "bytes_after"}
# These are the tuner's own values, to which no later release adds members.
VERBATIM = {"config", "key"}
# These commands can read an earlier revision.
PINNABLE = {
    "workloads",
    "devices",
    "records",
    "best",
    "profile",
    "suggest",
    "export",
    "bans",
    "sources",
    "toolchains",
}


def ask(database, question):
    """The exit status and the output of a command."""
    command = [BINARY, *question, "--db", str(database), "--json"]
    done = subprocess.run(command, input="", capture_output=True, text=True)
    assert done.returncode in (0, 3), f"{question}: {done.stderr}"
    output = done.stdout.splitlines()
    is_a_tuners_file = question[0] == "export" and "tunedb" not in question
    if not is_a_tuners_file:
        output = [json.loads(line) for line in output]
    return {"question": question, "status": done.returncode, "output": output}


def frozen(answer):
    """The answer with `ANY` in place of each value that may change."""
    for line in answer["output"]:
        if isinstance(line, dict):
            for name in _unstable_members(answer["question"][0], line):
                line[name] = ANY
    return answer


def _unstable_members(command, line):
    if command == "suggest":
        # Suggestions may get better.
        return list(line)
    unstable = SENTENCES | (RECENT if command == "workers" else SIZES)
    return [name for name in line if name in unstable]


def after_upgrade(released, revision):
    """What a released answer still promises, if the release's last revision was `revision`.

    An upgrade is a revision of its own, from which newer rules hold. So a read is pinned to
    `revision`, and a dry run or a check may name a later one.
    """
    question = released["question"]
    if question[0] in PINNABLE and "--at" not in question:
        return {**released, "question": [*question, "--at", str(revision)]}
    if "--dry-run" in question or question == ["check"]:
        return {**released, "output": [{**line, "revision": ANY} for line in released["output"]]}
    return released


def as_released(value, released):
    """`value` without the members that have been added since, so it should equal `released`."""
    if released == ANY:
        return ANY
    if isinstance(value, list) and isinstance(released, list):
        extra_items = value[len(released) :]
        return [*map(as_released, value, released), *extra_items]
    if isinstance(value, dict) and isinstance(released, dict):
        return {
            name: _member_as_released(name, member, released[name])
            for name, member in value.items()
            if name in released
        }
    return value


def _member_as_released(name, member, released):
    if name in VERBATIM and released != ANY:
        return member
    return as_released(member, released)


def new_postgres(name):
    """The URL of an empty database on the server that scripts/with-postgres starts."""
    server = os.environ["TUNEDB_TEST_POSTGRES"]
    command = ["psql", "--quiet", f"{server}/postgres", "--command", f"CREATE DATABASE {name}"]
    subprocess.run(command, check=True)
    return f"{server}/{name}"
