"""Workers and their resources. A server without the fleet is no error here: setting logs, and listing gives nothing."""

from __future__ import annotations

import logging
from typing import Any, Callable, Iterable, Mapping, TypeVar, Union

from .. import _wire
from .._errors import Error, Unavailable, warn
from .._fleet_values import Worker
from ..v1 import fleet_service_pb2 as pb
from .base import Base

Answer = TypeVar("Answer")
Quantity = Union[str, int, float]

_BUILT_IN = ("cpu", "memory")
_log = logging.getLogger("tunedb")


class Workers(Base):
    def register_worker(
        self,
        *,
        resources: Mapping[str, Quantity] | None = None,
        targets: Iterable[Any] = (),
        tuners: Iterable[str] = (),
        toolchains: Iterable[str] = (),
        timeout: float = 60.0,
    ) -> Worker | None:
        """Announces this client's `worker` and `device`. None if the server has no fleet or is away.

        It takes jobs for `targets`, `tuners` and `toolchains` (default: any), and loses them after `timeout` seconds
        without a heartbeat.
        """
        request = pb.RegisterWorkerRequest(
            name=self.worker,
            device=self.device,
            targets=map(_wire.target_text, several(targets)),
            tuners=several(tuners),
            toolchains=several(toolchains),
            resources=quantities(resources),
            timeout=timeout,
        )
        reply = self._if_fleet("registering a worker", lambda: self._call(request, pb.RegisterWorkerResponse))
        return reply and _worker(reply.worker)

    def set_resource(self, name: str, quantity: Quantity, *, worker: str | None = None) -> None:
        """Sets how much of a resource a registered worker has, such as `"nvidia.com/gpu", 2` or `"memory", "16Gi"`."""
        request = pb.SetWorkerResourceRequest(worker=worker or self.worker, name=name, quantity=str(quantity))
        self._if_fleet(f"setting the resource {name}", lambda: self._call(request, pb.SetWorkerResourceResponse))

    def resources(self, *, worker: str | None = None) -> dict[str, str]:
        """All of a worker's resources by name: "cpu", "memory" and the external ones."""
        request = pb.GetWorkerRequest(name=worker or self.worker)
        reply = self._if_fleet("listing resources", lambda: self._call(request, pb.GetWorkerResponse))
        return dict(sorted(reply.worker.resources.items())) if reply else {}

    def external_resources(self, *, worker: str | None = None) -> dict[str, str]:
        """A worker's resources but for "cpu" and "memory"."""
        return {name: amount for name, amount in self.resources(worker=worker).items() if name not in _BUILT_IN}

    def workers(self) -> list[Worker]:
        """The workers that are registered or sent records lately, by name."""
        pages = self._pages(pb.ListWorkersRequest(), pb.ListWorkersResponse)
        return self._if_fleet("listing workers", lambda: [_worker(one) for page in pages for one in page.workers]) or []

    def _if_fleet(self, doing: str, ask: Callable[[], Answer]) -> Answer | None:
        """Gives `ask()`, or None if the server has no fleet; or if it is away and the client is not strict."""
        try:
            return ask()
        except Error as error:
            if error.code == "UNIMPLEMENTED":
                _log.warning("%s has no fleet, so %s does nothing", self.address, doing)
            elif isinstance(error, Unavailable) and not self.strict:
                warn(f"{doing} failed: {error}")
            else:
                raise
        return None


def several(given: Any) -> list[Any]:
    """A lone string or dict is one item, not a sequence of letters or keys."""
    return [given] if isinstance(given, (str, Mapping)) else list(given)


def quantities(resources: Mapping[str, Quantity] | None) -> dict[str, str]:
    return {name: str(amount) for name, amount in (resources or {}).items()}


def state_word(enum: Any, number: int) -> str:
    """JOB_STATE_QUEUED is "queued". A newer server may send a number that this client has no word for."""
    return "" if not number else enum.Name(number).rsplit("_", 1)[1].lower() if number in enum.values() else "unknown"


def _worker(message: pb.Worker) -> Worker:
    return _wire.plain(Worker, message, state=state_word(pb.WorkerState, message.state))
