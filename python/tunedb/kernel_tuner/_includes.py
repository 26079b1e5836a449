"""Finds the user's own files that a kernel includes, so that an edit to one changes its code."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path
from typing import Any, Iterable, NamedTuple

# `#include "a.h"` and `#include <a.h>`; Fortran's `include 'a.inc'`; Julia's `include("a.jl")`.
_INCLUDE = re.compile(
    r"""^[ \t]*#?[ \t]*include[ \t]*\(?["'<]([^"'>\n]+)["'>]""", re.MULTILINE | re.IGNORECASE
)
# An option's value follows at once, after `=` or a space, or as the next option.
_PATH_OPTION = re.compile(
    r"(?:(?P<folder>-I|-isystem|-iquote|-idirafter|--include-path|--system-include)"
    r"|-include|-imacros|--pre-include)[= ]?(?P<path>.*)"
)


class CompilerOptions(NamedTuple):
    """A compiler's options, with the paths that lead to included files taken out."""

    folders: list[Path]
    forced: list[str]
    """The files that are included without an `#include`."""
    others: list[str]


def split_options(given: Iterable[Any]) -> CompilerOptions:
    options = CompilerOptions([], [], [])
    # OpenCL joins its options with spaces, so one string may hold several.
    texts = map(str, [given] if isinstance(given, str) else given)
    remaining = (option for text in texts for option in re.split(" +(?=-)", text.strip()))
    for option in remaining:
        match = _PATH_OPTION.fullmatch(option)
        if not match:
            options.others.append(option)
            continue
        path = match["path"] or next(remaining, "")
        if match["folder"]:
            options.folders.append(Path(path))
        else:
            options.forced.append(path)
    return options


class Includes:
    """Looks in the working folder, where Kernel Tuner compiles, and in `folders`.

    A file that is in neither is the compiler's own, and belongs to the toolchain. Conditions are
    not evaluated, so a file counts even if its `#include` is switched off.
    """

    def __init__(self, folders: list[Path]) -> None:
        self._folders = [Path(), *folders]
        self._digests: dict[Path, str] = {}

    def resolved(self, text: str, beside: Path | None = None) -> str:
        """`text` with a digest of each included file in place of the line that names it."""
        return _INCLUDE.sub(lambda match: f"#include {self.digest_of(match[1], beside)}", text)

    def digest_of(self, name: str, beside: Path | None = None) -> str:
        """A digest of the file and all that it includes, or its name if it is not found."""
        folders = [beside, *self._folders] if beside else self._folders
        # Unlike `Path.is_file`, this does not raise for a folder that may not be read.
        found = (folder / name for folder in folders if os.path.isfile(folder / name))  # noqa: PTH113
        path = next(found, None)
        return self._digest(path.resolve()) if path else name

    def _digest(self, path: Path) -> str:
        if path not in self._digests:
            # Headers may include each other.
            self._digests[path] = "being read"
            text = self.resolved(path.read_text(encoding="latin-1"), path.parent)
            self._digests[path] = hashlib.sha256(text.encode()).hexdigest()
        return self._digests[path]
