"""The client's methods for workers and their resources.

A server without the fleet is no error to a worker that announces itself: the change is logged and
dropped, and lists are empty.
"""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any, Callable, Iterable, Mapping, TypeVar, Union

from .. import _wire
from .._errors import Error, Unavailable, warn
from .._fleet_values import Worker
from ..v1 import fleet_service_pb2 as pb

if TYPE_CHECKING:
    from . import Client

Answer = TypeVar("Answer")
Quantity = Union[str, int, float]

_BUILT_IN_RESOURCES = ("cpu", "memory")
_log = logging.getLogger("tunedb")


def register_worker(
    client: Client,
    *,
    resources: Mapping[str, Quantity] | None = None,
    targets: Iterable[Any] = (),
    tuners: Iterable[str] = (),
    toolchains: Iterable[str] = (),
    timeout: float = 60.0,
    confirms: Iterable[str] = (),
) -> Worker | None:
    """Announces this client's `worker` and `device`. None if the server has no fleet or is away.

    The worker takes jobs for `targets`, `tuners` and `toolchains` (default: any). It loses them
    after `timeout` seconds without a heartbeat. It takes confirm jobs only for the tuners in
    `confirms`.
    """
    request = pb.RegisterWorkerRequest(
        name=client.worker,
        device=client.device,
        targets=[_wire.target_text(target) for target in _wire.as_list(targets)],
        tuners=_wire.as_list(tuners),
        toolchains=_wire.as_list(toolchains),
        resources=quantities(resources),
        timeout=timeout,
        confirms=_wire.as_list(confirms),
    )

    def ask() -> Worker:
        if request.confirms and "confirm" not in client.info().capabilities:
            # Such a server has no confirm jobs, so the worker loses nothing.
            request.ClearField("confirms")
        reply = client._call(request, pb.RegisterWorkerResponse)
        return _wire.to_dataclass(Worker, reply.worker)

    return ask_fleet(client, "registering a worker", ask)


def set_resource(
    client: Client, name: str, quantity: Quantity, *, worker: str | None = None
) -> None:
    """Sets how much of a resource a registered worker has, such as `"memory", "16Gi"`."""
    request = pb.SetWorkerResourceRequest(
        worker=worker or client.worker, name=name, quantity=str(quantity)
    )
    action = f"setting the resource {name}"
    ask_fleet(client, action, lambda: client._call(request, pb.SetWorkerResourceResponse))


def resources(client: Client, *, worker: str | None = None) -> dict[str, str]:
    """All of a worker's resources by name: "cpu", "memory" and the external ones."""

    def ask() -> dict[str, str]:
        request = pb.GetWorkerRequest(name=worker or client.worker)
        reply = client._call(request, pb.GetWorkerResponse)
        return dict(sorted(reply.worker.resources.items()))

    return ask_fleet(client, "listing resources", ask) or {}


def external_resources(client: Client, *, worker: str | None = None) -> dict[str, str]:
    """A worker's resources other than "cpu" and "memory"."""
    amounts = client.resources(worker=worker)
    return {name: amount for name, amount in amounts.items() if name not in _BUILT_IN_RESOURCES}


def workers(client: Client) -> list[Worker]:
    """The workers that are registered or sent records lately, by name."""

    def ask() -> list[Worker]:
        pages = client._pages(pb.ListWorkersRequest(), pb.ListWorkersResponse)
        return [_wire.to_dataclass(Worker, message) for page in pages for message in page.workers]

    return ask_fleet(client, "listing workers", ask) or []


def stop_worker(client: Client) -> None:
    """Says that this client's worker exits, so that it does not show as silent.

    Its jobs are queued again, which does not count as a failure.
    """
    request = pb.StopWorkerRequest(name=client.worker)
    ask_fleet(client, "stopping a worker", lambda: client._call(request, pb.StopWorkerResponse))


def resume_worker(client: Client, name: str) -> Worker:
    """Lets a worker that is set aside take jobs again. Raises NotFound if it is not registered."""
    reply = client._call(pb.ResumeWorkerRequest(name=name), pb.ResumeWorkerResponse)
    return _wire.to_dataclass(Worker, reply.worker)


def remove_worker(client: Client, name: str) -> Worker:
    """Forgets a worker, and gives it as it was. Its jobs are queued again, and its records stay.

    Raises NotFound if there is none of this name.
    """
    reply = client._call(pb.RemoveWorkerRequest(name=name), pb.RemoveWorkerResponse)
    return _wire.to_dataclass(Worker, reply.worker)


def own_worker(client: Client) -> Worker:
    """This client's worker as the server sees it."""
    reply = client._call(pb.GetWorkerRequest(name=client.worker), pb.GetWorkerResponse)
    return _wire.to_dataclass(Worker, reply.worker)


def ask_fleet(client: Client, action: str, ask: Callable[[], Answer]) -> Answer | None:
    """Gives `ask()`. None if the server has no fleet, or is away and the client is not strict."""
    try:
        return ask()
    except Error as error:
        if error.code == "UNIMPLEMENTED":
            _log.warning("%s has no fleet, so %s does nothing", client.address, action)
        elif isinstance(error, Unavailable) and not client.strict:
            warn(f"{action} failed: {error}")
        else:
            raise
    return None


def quantities(resources: Mapping[str, Quantity] | None) -> dict[str, str]:
    return {name: str(amount) for name, amount in (resources or {}).items()}
