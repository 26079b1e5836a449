"""Notes the kernel's version in a cache's header, so that its times serve no other version.

Kernel Tuner ignores the added members. The server takes a record's code from `tunedb_code`, in a
submitted line's header as in an imported file, so importing the file of a run adds nothing.
"""

from __future__ import annotations

import itertools
import json
from pathlib import Path
from typing import Any

from kernel_tuner import util

from .._adapter import report

_CODE = "tunedb_code"
_TOOLCHAIN = "tunedb_toolchain"


def version_members(code: str, toolchain: str) -> dict[str, str]:
    """What a header holds beside Kernel Tuner's own members."""
    return {_CODE: code, _TOOLCHAIN: toolchain} if toolchain else {_CODE: code}


def version_in(header_text: str) -> dict[str, str]:
    """The version that a header or a whole cache states. Empty if it states none."""
    try:
        return _version_of(json.loads(header_text))
    except ValueError:
        return {}


def make_current(options: Any, header: dict[str, Any]) -> None:
    """Starts the run's cache file again under `header`, unless it is of that version already."""
    path = Path(options.cachefile)
    # Kernel Tuner has opened the file for appending, which leaves it without its last brackets.
    text = util.correct_open_cache(options.cachefile, open_cache=False)
    if version_in(text) == _version_of(header):
        return
    if options.cache:
        kept = _keep_copy(path, text)
        report(
            f"the results in {path} are not known to be of this version of the kernel and its "
            f"toolchain, so they are not reused. They were moved to {kept}"
        )
        options.cache.clear()
    empty_cache = json.dumps({**header, "cache": {}}, cls=util.NpEncoder, indent="")
    path.write_text(empty_cache[: -len("}\n}")])


def _version_of(header: dict[str, Any]) -> dict[str, str]:
    return {name: header[name] for name in (_CODE, _TOOLCHAIN) if name in header}


def _keep_copy(path: Path, text: str) -> Path:
    # An import of the folder takes this ending for a backup's, so the old code is not stored last.
    names = (path.with_name(f"{path.name}.old{number}") for number in itertools.count(1))
    kept = next(name for name in names if not name.exists())
    kept.write_text(text)
    return kept
