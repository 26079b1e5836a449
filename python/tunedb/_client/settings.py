"""The keywords that configure a client. `Client.__init__` says what each one means."""

from __future__ import annotations

import os
from typing import Any, TypedDict


class Options(TypedDict, total=False):
    """The keywords of `Client` that every adapter takes too."""

    target: Any
    device: str | None
    toolchain: str
    code: str
    source: str | None
    worker: str | None
    at: int | str | None
    timeout: float
    strict: bool
    spool: str | os.PathLike[str] | None
    token: str | None
    ca_cert: str | os.PathLike[str] | None
    client_cert: str | os.PathLike[str] | None
    client_key: str | os.PathLike[str] | None


class Settings(Options, total=False):
    """All keywords of `Client`. A client is copied and pickled as these and its address."""

    tuner: str
