"""`Client`, put together from a class for each part of the API."""

from __future__ import annotations

from .base import Options, Settings
from .catalog import Catalog
from .files import Files
from .jobs import Jobs
from .learning import Learning
from .records import Records
from .submitting import Submitting
from .tensors import Tensors
from .watching import Watching


class Client(Submitting, Learning, Jobs, Watching, Records, Files, Catalog, Tensors):
    """A tunedb server. It is safe to share between threads, to use after `fork` and to pickle.

    Wherever a call takes a workload, give the tuner's key as any JSON value, or a `WorkloadId` or `Workload`.
    A target is a string, a dict or TVM's own object.
    """


def client_for(address: str | Client | None, tuner: str, options: Options) -> Client:
    """What an adapter makes of its arguments."""
    settings: Settings = {**options, "tuner": tuner}
    return address.replace(**settings) if isinstance(address, Client) else Client(address, **settings)
