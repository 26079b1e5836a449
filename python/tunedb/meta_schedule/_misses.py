"""Gives the server the modules that lookups missed. Its key is only a hash, so without them no worker could tune."""

from __future__ import annotations

from .. import _wire
from .._client import Client
from .._errors import Error, PermissionDenied, Unavailable, report
from ..v1 import fleet_service_pb2 as pb
from . import _codec


class Offers:
    """Offers each module once. No lookup fails for its sake."""

    def __init__(self, client: Client, variant: str) -> None:
        self._client = client
        self._variant = variant
        self._settled: set[str] = set()
        self._welcome = True

    def offer(self, module: _codec.Module) -> None:
        if not self._welcome or module.key in self._settled:
            return
        request = pb.OfferModuleRequest(workload=_wire.workload_ref(module.key, _codec.TUNER, self._variant))
        try:
            if self._client._call(request, pb.OfferModuleResponse).needed:
                request.module = module.line
                self._client._call(request, pb.OfferModuleResponse)
        except Unavailable:
            return
        except Error as error:
            # A reader's miss is listed as needing its module, and a server without the fleet lists none.
            self._welcome = not isinstance(error, PermissionDenied) and error.code != "UNIMPLEMENTED"
            if self._welcome:
                report(f"the module of a missed workload was not uploaded, so no job can tune it: {error}")
        self._settled.add(module.key)
