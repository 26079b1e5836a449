"""The client's methods that show who changed what, undo it, and verify the database.

All of them need the role admin.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

from .. import _wire
from .._errors import report
from .._undo_values import Checked, LogEntry, Reverted
from ..v1 import undo_pb2 as pb
from .banning import to_ban

if TYPE_CHECKING:
    from . import Client


def log(
    client: Client,
    *,
    token_id: str = "",
    action: str = "",
    first_revision: int | None = None,
    last_revision: int | None = None,
    since: float | None = None,
    until: float | None = None,
) -> Iterator[LogEntry]:
    """Who changed what and when, the newest first. `since` and `until` are Unix seconds."""
    request = pb.ListRevisionsRequest(
        token_id=token_id,
        action=action,
        first_revision=first_revision,
        last_revision=last_revision,
        since=since,
        until=until,
    )
    for page in client._pages(request, pb.ListRevisionsResponse):
        yield from map(_entry, page.entries)


def revert(
    client: Client,
    revision: int | None = None,
    last_revision: int | None = None,
    *,
    token_id: str = "",
    since: float | None = None,
    until: float | None = None,
    all_tokens: bool = False,
    dry_run: bool = False,
    timeout: float | None = None,
) -> Reverted:
    """Undoes `revision`, or those from it to `last_revision`, in one new revision.

    With `token_id` it undoes only that token's part, and with no revision all that the token did
    from `since` until `until`. Without it, revisions of several tokens need `all_tokens`. It warns
    of whatever it could not undo. It may take long, so the client's timeout does not apply.
    """
    request = pb.RevertRevisionRequest(
        revision=revision,
        last_revision=last_revision,
        token_id=token_id,
        since=since,
        until=until,
        all_tokens=all_tokens,
        dry_run=dry_run,
    )
    client._send_before_read()
    reply = client._connection.call(request, pb.RevertRevisionResponse, timeout)
    for warning in reply.warnings:
        report(warning)
    return _wire.to_dataclass(Reverted, reply)


def check(client: Client, *, timeout: float | None = None) -> Checked:
    """Verifies the whole database. It may take long, so the client's timeout does not apply."""
    reply = client._connection.call(pb.CheckDatabaseRequest(), pb.CheckDatabaseResponse, timeout)
    problems = [f"{problem.table}: {problem.reason}" for problem in reply.problems]
    return _wire.to_dataclass(Checked, reply, ok=not problems, problems=problems)


def _entry(message: pb.LogEntry) -> LogEntry:
    undone = message.reverted
    return _wire.to_dataclass(
        LogEntry,
        message,
        banned=list(map(to_ban, message.banned)),
        unbanned=list(map(to_ban, message.unbanned)),
        aliased=[(names.device, names.alias) for names in message.aliased],
        unaliased=[(names.device, names.alias) for names in message.unaliased],
        reverted=range(undone.first, undone.last + 1) if message.HasField("reverted") else None,
        reverted_token_id=undone.token_id,
    )
