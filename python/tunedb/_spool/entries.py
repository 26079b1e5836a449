"""The format of a spool file: lines, each starting with a letter that says what it holds.

    H{...}   the settings of the records that follow: a `Header` as JSON
    L...     a record as the tuner's own line
    J{...}   a record as JSON: a line with its error text, or plain fields
    #...     why the next record was refused; only in files of refused records

A later version of the package must still read these, since a spool outlives an upgrade. An earlier
one refuses and keeps the records under a header with a setting that it does not know.
"""

from __future__ import annotations

import enum
import io
import json
from typing import Any, Callable, Iterable, Iterator, NamedTuple, Tuple

from .. import _json, _wire
from .._values import WorkloadId
from ..v1 import record_service_pb2 as pb

# A header holds the values of `_HEADER_FIELDS`. Every submit builds and compares one, and a plain
# tuple is the quickest type for that.
Header = Tuple[str, str, str, str, str, str, str, str, str, bool]
_RELEASE_1_FIELDS = ("source", "worker", "device", "format", "variant", "context")
# Release 1 sent lines without the client's toolchain, and its programs must still work with its
# servers. So that toolchain is kept apart from one that was given for the line itself.
_HEADER_FIELDS = (*_RELEASE_1_FIELDS, "code", "toolchain", "client_toolchain", "replace_toolchain")

_BATCH_RECORDS = 2000
BATCH_BYTES = 1 << 20


class Needs(enum.Enum):
    """What it takes to send a record. One file holds one kind, so none waits for another."""

    NOTHING = enum.auto()
    NEW_CLIENT = enum.auto()
    NEW_SERVER = enum.auto()


def needs(header: Header) -> Needs:
    *_, code, toolchain, client_toolchain, _ = header
    if code or toolchain:
        return Needs.NEW_SERVER
    return Needs.NEW_CLIENT if client_toolchain else Needs.NOTHING


def header_entry(header: Header) -> bytes:
    settings = {
        name: value
        for name, value in zip(_HEADER_FIELDS, header)
        if value or name in _RELEASE_1_FIELDS
    }
    return f"H{_json.dumps(settings)}\n".encode()


def line_entry(line: str, error_text: str) -> bytes:
    if error_text or "\n" in line or not line.isascii():
        return json_entry({"line": line, "error_text": error_text})
    return f"L{line}\n".encode()


def json_entry(fields: dict[str, Any]) -> bytes:
    return f"J{_json.dumps(fields)}\n".encode()


class Batch:
    """Neighbouring records that share a header, each as its line in the file."""

    def __init__(self, header: bytes) -> None:
        self.header = header
        self.entries: list[bytes] = []
        self.size = 0

    def has_space_for(self, entry: bytes, most_bytes: int) -> bool:
        # Every request repeats the header, so batches far below its size would save nothing.
        most_bytes = min(max(most_bytes, len(self.header)), BATCH_BYTES)
        return len(self.entries) < _BATCH_RECORDS and self.size + len(entry) <= most_bytes

    def request(self) -> pb.SubmitRecordsRequest:
        """A request with no items yet. Like `item`, it raises if the text is damaged."""
        settings = json.loads(self.header[1:])
        context = settings.pop("context")
        if "client_toolchain" in settings:
            settings["toolchain"] = settings.pop("client_toolchain")
        return pb.SubmitRecordsRequest(contexts=[context] if context else [], **settings)

    @property
    def needs_new_server(self) -> bool:
        settings = json.loads(self.header[1:])
        return "code" in settings or "toolchain" in settings


def batches(data: bytes, most_bytes: Callable[[], int] = lambda: BATCH_BYTES) -> Iterator[Batch]:
    """Splits a spool file into batches that each fit one request. Their limit may change."""
    batch = Batch(header=b"")
    for entry in _lines(data):
        is_header = entry.startswith(b"H") and entry.endswith(b"\n")
        if is_header or not batch.has_space_for(entry, most_bytes()):
            if batch.entries:
                yield batch
            batch = Batch(header=entry if is_header else batch.header)
        if not is_header and not entry.startswith(b"#"):
            batch.entries.append(entry)
            batch.size += len(entry)
    if batch.entries:
        yield batch


def item(entry: bytes, has_context: bool) -> pb.SubmitItem:
    """The message for one record. What it raises if that is damaged depends on the damage."""
    fields = _fields(entry)
    # A compiler's message may hold bytes that are not text, which must not cost the record.
    error_text = valid_text(fields.pop("error_text", ""))
    if "line" in fields:
        context_index = 0 if has_context else None
        return pb.SubmitItem(line=fields["line"], context=context_index, error_text=error_text)
    workload = WorkloadId(fields.pop("id")) if "id" in fields else fields.pop("key")
    reference = _wire.workload_ref(workload, fields.pop("tuner"), fields.pop("variant", None))
    config_json = _json.dumps(fields.pop("config"))
    record = pb.RecordFields(workload=reference, config_json=config_json, **fields)
    return pb.SubmitItem(fields=record, error_text=error_text)


def _fields(entry: bytes) -> dict[str, Any]:
    if not entry.endswith(b"\n"):
        raise ValueError("it is cut short, so its writer died while submitting it")
    text = entry[1:-1].decode()
    if entry.startswith(b"L"):
        return {"line": text}
    if entry.startswith(b"J"):
        return dict(json.loads(text))
    raise ValueError("it is not a spool entry")


def valid_text(text: str) -> str:
    """`text` with escapes in place of the characters that UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()


class Unstored(NamedTuple):
    """A record that the server lacks, with the header that it stood under."""

    header: bytes
    entry: bytes
    reason: str = ""
    """Why it was refused, if it was."""


def file_of(records: Iterable[Unstored]) -> bytes:
    """A spool file that can be sent again, with each reason above its record."""
    data = bytearray()
    header = b""
    for record in records:
        if record.header != header:
            header = record.header
            data += header
        if record.reason:
            one_line = " ".join(record.reason.split())
            data += f"#{valid_text(one_line)}\n".encode()
        data += record.entry
    return bytes(data)


def reasons(data: bytes) -> list[str]:
    """Why each record in a file of refused records was refused."""
    comments = [line[1:] for line in _lines(data) if line.startswith(b"#")]
    return [comment.decode(errors="replace").strip() for comment in comments]


def count(data: bytes) -> int:
    return sum(len(batch.entries) for batch in batches(data))


def _lines(data: bytes) -> Iterator[bytes]:
    """Lines with their endings. Unlike `splitlines`, it does not split at a carriage return."""
    return iter(io.BytesIO(data))
