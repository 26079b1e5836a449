"""Which capability a server needs to understand a request.

An older server ignores a field that it does not know: it would answer for any code, or retract
every record. So `Connection` checks each request against these tables before sending it.
"""

from __future__ import annotations

import functools
from typing import Any, Iterator, NamedTuple

from google.protobuf.message import Message

from .v1 import best_pb2

NEW_CALLS = {
    "AliasDevicesRequest": "aliases",
    "BanConfigRequest": "bans",
    "CheckDatabaseRequest": "undo",
    "CompareWinnersRequest": "compare",
    "CreateConfirmJobsRequest": "confirm",
    "CreateJobsFromSuiteRequest": "suites",
    "CreateSuiteRequest": "suites",
    "DeleteSnapshotRequest": "purge",
    "DeleteSuiteRequest": "suites",
    "ExportMissesRequest": "miss_lists",
    "GetSuiteRequest": "suites",
    "ListBansRequest": "bans",
    "ListLeadersRequest": "confirm",
    "ListSourcesRequest": "compare",
    "ListSuitesRequest": "suites",
    "ListToolchainsRequest": "compare",
    "PurgeRecordsRequest": "purge",
    "RemoveMissesRequest": "fleet_upkeep",
    "RemoveWorkerRequest": "fleet_upkeep",
    "ResumeWorkerRequest": "fleet_upkeep",
    "StopWorkerRequest": "fleet_upkeep",
    "ListRevisionsRequest": "undo",
    "RevertRevisionRequest": "undo",
    "UnaliasDeviceRequest": "aliases",
    "UnbanConfigRequest": "bans",
}

NEW_FIELDS = {
    "CreateJobRequest.code": "code",
    "DescribeTensorRequest.c0": "storage_options",
    "ExportLogRequest.dialect": "folders",
    "ExportLogRequest.folder": "folders",
    "ExportLogRequest.policy": "ranks",
    "ExportLogRequest.rank": "ranks",
    "FindMeasuredRequest.code": "code",
    "GetBestRequest.code": "code",
    "GetBestRequest.no_count": "compare",
    "ImportLogRequest.code": "code",
    "ImportLogRequest.toolchain": "code",
    "JobTerms.time_limit": "fleet_upkeep",
    "RecordFilter.code": "code",
    "RegisterWorkerRequest.confirms": "confirm",
    "RecordFilter.suite": "suites",
    "SubmitRecordsRequest.code": "code",
    "SubmitRecordsRequest.replace_toolchain": "code",
    "SubmitRecordsRequest.toolchain": "code",
    "SuggestConfigsRequest.code": "code",
    "WatchBestRequest.code": "code",
    "WatchBestRequest.rank": "ranks",
}

# The fields that hold a message which may have a new field.
_HOLDERS = ("filter", "queries", "terms")

_CHANGES_RECORDS = (
    "ImportLogRequest",
    "RelabelRecordsRequest",
    "RestoreRecordsRequest",
    "RetractRecordsRequest",
    "SubmitRecordsRequest",
)


class Need(NamedTuple):
    """A capability, and the part of a request that needs it."""

    capability: str
    part: str


def needs(request: Message) -> list[Need]:
    """What the server must offer for this request. Empty if release 1 understands it."""
    name = request.DESCRIPTOR.name
    if name in NEW_CALLS:
        return [Need(NEW_CALLS[name], name[: -len("Request")])]
    return list(_needs_of_fields(request))


def changes_records(request: Message) -> bool:
    return request.DESCRIPTOR.name in _CHANGES_RECORDS


def _needs_of_fields(message: Any) -> Iterator[Need]:
    for field, capability in _new_fields_of(message.DESCRIPTOR.name):
        if getattr(message, field):
            yield Need(capability, field)
    if isinstance(message, best_pb2.GetBestRequest) and message.rank == best_pb2.RANK_STABLE:
        yield Need("ranks", "rank")
    for holder in _HOLDERS:
        held = getattr(message, holder, ())
        for inner in [held] if isinstance(held, Message) else held:
            yield from _needs_of_fields(inner)


@functools.lru_cache(maxsize=None)
def _new_fields_of(message_name: str) -> list[tuple[str, str]]:
    prefix = f"{message_name}."
    return [
        (name[len(prefix) :], capability)
        for name, capability in NEW_FIELDS.items()
        if name.startswith(prefix)
    ]
