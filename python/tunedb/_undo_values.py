"""What the log, a revert and a check return. Times are Unix seconds."""

from __future__ import annotations

from dataclasses import dataclass

from ._ban_values import Ban


@dataclass(frozen=True)
class LogEntry:
    """What one token did in one revision. `shared` says that another token has a part in it too.

    The numbers count records. `time` is None if release 1 wrote the revision. For a revert,
    `reverted` is the revisions that it undid, and `reverted_token_id` whose part in them.
    """

    revision: int
    time: float | None
    token_id: str
    token_name: str
    action: str
    shared: bool
    added: int
    relabelled: int
    retracted: int
    restored: int
    renewed: int
    purged: int
    source: str
    label: str
    reason: str
    banned: list[Ban]
    unbanned: list[Ban]
    aliased: list[tuple[str, str]]
    unaliased: list[tuple[str, str]]
    workload_id: str
    reverted: range | None
    reverted_token_id: str


@dataclass(frozen=True)
class Reverted:
    """What a revert did. `revision` is the latest afterwards, and is a new one if `changed`.

    `left` counts what later revisions had changed again, and `purged` the changes whose records
    are gone. `warnings` is empty only if everything was undone.
    """

    revision: int
    changed: bool
    retracted: int
    restored: int
    relabelled: int
    renewed: int
    bans: int
    aliases: int
    tensors: int
    files: int
    left: int
    purged: int
    warnings: list[str]


@dataclass(frozen=True)
class Checked:
    """What a check found. `problems` has the first 100, each as "table: what is wrong"."""

    ok: bool
    revision: int
    records: int
    problem_count: int
    problems: list[str]
