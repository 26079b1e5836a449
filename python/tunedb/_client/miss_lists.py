"""The client's method that writes misses as a tuner's input."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from .._errors import InvalidArgument, report
from ..v1 import miss_list_pb2 as pb
from . import layout

if TYPE_CHECKING:
    from . import Client


def export_misses(
    client: Client,
    path: str | os.PathLike[str],
    format: str,
    *,
    device: str = "",
    name: str = "",
    top: int | None = None,
) -> dict[str, int]:
    """Writes the misses as the tuner's lists of shapes to tune, the most frequent first.

    `path` is a file, or a folder for the lists under their usual names; end it with a slash if it
    does not exist yet. `name` is a workload's whole name. The result has the number of shapes by
    each file's path. If nothing is missed it is empty, and no file is written.
    """
    if top is not None and top < 1:
        raise InvalidArgument(f"top: {top} is not above 0")
    request = pb.ExportMissesRequest(format=format, device=device, name=name, top=top or 0)
    reply = client._call(request, pb.ExportMissesResponse)
    is_folder = Path(path).is_dir() or os.fspath(path).endswith("/")
    if len(reply.lists) > 1 and not is_folder:
        names = ", ".join(one.file_name for one in reply.lists)
        raise InvalidArgument(f"path: the misses make several lists ({names}); give a folder")

    written = {}
    for one in reply.lists:
        if is_folder:
            Path(path).mkdir(parents=True, exist_ok=True)
        target = layout.file_in(Path(path), one.file_name) if is_folder else Path(path)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            partial = Path(scratch, "list")
            partial.write_bytes(one.text.encode())
            partial.replace(target)
        written[str(target)] = one.shapes
    for warning in reply.warnings:
        report(warning)
    return written
