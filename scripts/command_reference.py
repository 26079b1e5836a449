"""Writes docs/commands.md from the commands' own help. A test fails while the page differs.

    PYTHONPATH=python .tools/py-dev/bin/python scripts/command_reference.py > docs/commands.md

It asks the program in $TUNEDB_BIN, by default the debug build.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

BINARY = os.environ.get("TUNEDB_BIN") or "target/debug/tunedb"

HEADER = """\
# Commands

<!-- scripts/command_reference.py writes this page from the commands' help. -->

`tunedb COMMAND --help` gives the same text, with examples. The exit status is 0 for done, 1 for an
error, 2 for usage, and 3 for a miss, refused lines, a partial revert or a failed check."""

# An argument or a flag starts within this many columns. Its description goes on further right.
NAME_COLUMNS = 8

# By what a user types, what it means.
Rows = dict[str, str]


@dataclass
class Help:
    """One command's help, without its examples."""

    usage: str = ""
    paragraphs: list[str] = field(default_factory=list)
    children: Rows = field(default_factory=dict)
    options: Rows = field(default_factory=dict)
    filters: Rows = field(default_factory=dict)
    common: Rows = field(default_factory=dict)


def help_text(words: list[str]) -> str:
    # Help shows the values of variables, and the program hands some commands to `python3`.
    environment = {name: value for name, value in os.environ.items() if "TUNEDB_" not in name}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment["COLUMNS"] = "120"
    return subprocess.check_output([BINARY, *words, "--help"], env=environment, text=True)


def read_help(words: list[str]) -> Help:
    found = Help()
    # A section goes on until a blank line is followed by one that is not indented.
    for section in re.split(r"\n\s*\n(?=\S)", help_text(words).strip()):
        title, _, body = section.partition("\n")
        if title.lower().startswith("usage: "):
            found.usage = " ".join(section.split()[1:])
        elif title.startswith("Example"):
            continue
        elif title == "Commands:":
            found.children = read_rows(body)
        elif title == "Filters:":
            found.filters = read_rows(body)
        elif title == "Common options:":
            found.common = read_rows(body)
        elif title.endswith(":"):
            found.options.update(read_rows(body))
        else:
            found.paragraphs.append(" ".join(section.split()).removesuffix(".") + ".")
    return found


def read_rows(body: str) -> Rows:
    rows: Rows = {}
    name = ""
    for line in filter(str.strip, body.splitlines()):
        text = line.strip()
        if len(line) - len(line.lstrip()) < NAME_COLUMNS:
            name, _, text = text.partition("  ")
            rows[name] = ""
        # clap lists the values that have a description as "- value: description".
        text = re.sub(r"^- (\w+):", r"<br>`\1`:", text)
        rows[name] = " ".join(f"{rows[name]} {text}".split())
    return {name: text for name, text in rows.items() if name not in ("help", "-h, --help")}


def table(title: str, rows: Rows) -> str:
    lines = [f"| {title} | Meaning |", "|---|---|"]
    for name, text in rows.items():
        text = text.replace(" Possible values:", "")
        text = re.sub(r"\[env: (\w+)=?\]", r"[env: `\1`]", text)
        lines.append(f"| `{name}` | {text} |")
    return "\n".join(lines)


def filter_sentence(own: Rows, usual: Rows) -> str:
    lacking = [f"`{name.split()[0]}`" for name in usual if name not in own]
    exceptions = f", without {' and '.join(lacking)}" if lacking else ""
    return f"It takes the [filters](#filters){exceptions}."


def sections(words: list[str], usual_filters: Rows) -> Iterator[str]:
    """The paragraphs about a command, and about those below it."""
    found = read_help(words)
    yield f"{'#' * (len(words) + 1)} {' '.join(words)}"
    yield f"`{found.usage}`"
    if found.filters:
        found.paragraphs.append(filter_sentence(found.filters, usual_filters))
    yield " ".join(found.paragraphs)

    own_filters = {name: text for name, text in found.filters.items() if name not in usual_filters}
    options = {**found.options, **own_filters}
    if options:
        yield table("Option", options)
    for child in found.children:
        yield from sections([*words, child], usual_filters)


def page() -> Iterator[str]:
    top = read_help([])
    filters = read_help(["records"]).filters
    yield HEADER
    yield " · ".join(f"[{name}](#{name})" for name in top.children)
    yield "## Common options"
    yield "Before the commands that [Python runs](install.md#one-command-line), only some apply."
    yield table("Option", top.common)
    yield "## Filters"
    yield "A record is chosen if it meets every filter that is given."
    yield table("Filter", filters)
    for name in top.children:
        yield from sections([name], filters)


if __name__ == "__main__":
    print("\n\n".join(page()))
