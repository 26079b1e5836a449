"""The client's methods that keep a config from ever winning."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, Iterator

from .. import _json, _wire
from .._ban_values import Ban, Banned, Unbanned
from .._errors import InvalidArgument
from ..v1 import ban_pb2 as pb

if TYPE_CHECKING:
    from . import Client


def ban(
    client: Client,
    workload: Any = None,
    config: Any = None,
    reason: str = "",
    *,
    name: str = "",
    tuner: str | None = None,
    variant: str | None = None,
) -> Banned:
    """Keeps `config` from winning or being suggested, on any device, whatever is measured later.

    Give a `workload`, or a `name` for every workload whose name contains it. `config` and `reason`
    are required.
    """
    fields = _ban_fields(client, workload, config, name, tuner, variant)
    reply = client._call(pb.BanConfigRequest(reason=reason, **fields), pb.BanConfigResponse)
    return _wire.to_dataclass(Banned, reply)


def unban(
    client: Client,
    workload: Any = None,
    config: Any = None,
    *,
    name: str = "",
    tuner: str | None = None,
    variant: str | None = None,
) -> Unbanned:
    """Lifts a ban. Give the `workload` or the `name` that it was made with."""
    fields = _ban_fields(client, workload, config, name, tuner, variant)
    reply = client._call(pb.UnbanConfigRequest(**fields), pb.UnbanConfigResponse)
    return _wire.to_dataclass(Unbanned, reply, remaining=list(map(to_ban, reply.remaining)))


def bans(client: Client, *, at: int | str | None = None) -> Iterator[Ban]:
    """The bans that are in force, the oldest first."""
    request = pb.ListBansRequest(at=client._read_at(at))
    for page in client._pages(request, pb.ListBansResponse):
        yield from map(to_ban, page.bans)


def _ban_fields(
    client: Client, workload: Any, config: Any, name: str, tuner: str | None, variant: str | None
) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": name}
    if workload is not None:
        fields["workload"] = _wire.workload_ref(workload, tuner or client.tuner, variant)
    elif tuner or variant is not None:
        raise InvalidArgument("tuner and variant: need a workload, since a name covers every tuner")
    if config is not None:
        fields["config_json"] = _json.dumps(config)
    return fields


def to_ban(message: pb.Ban) -> Ban:
    workload = message.workload
    return _wire.to_dataclass(
        Ban,
        message,
        key=json.loads(workload.key_json or "null"),
        tuner=workload.tuner,
        variant=workload.variant if workload.HasField("variant") else None,
        config=json.loads(message.config_json),
    )
