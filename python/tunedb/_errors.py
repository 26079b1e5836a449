"""What can go wrong, and how the package says so."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings


class Error(Exception):
    """A call failed.

    `code` is the gRPC status, such as "NOT_FOUND". `reason` is the server's finer code, or empty.
    """

    def __init__(self, message: str, code: str = "", reason: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason


class Unavailable(Error):
    """The server cannot be reached or cannot serve now. Any call is safe to repeat."""


class DeadlineExceeded(Unavailable):
    """No answer came in time. A write may or may not have happened."""


class InvalidArgument(Error, ValueError):
    """The request is wrong, and repeating it will not help. The message names the field."""


class NotFound(Error, LookupError):
    """No such workload, snapshot or context is stored."""


class AlreadyExists(Error):
    """The name is taken."""


class PermissionDenied(Error):
    """The server does not know the caller, or does not allow the call."""


class Unsupported(Error):
    """The server is too old for a part of the request, which was therefore not sent."""


class TunedbWarning(UserWarning):
    """Tuning goes on, but something needs attention."""


def warn(message: str) -> None:
    """Warns, pointing at the nearest caller outside this package."""
    level = 1
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("tunedb."):
        level += 1
        frame = frame.f_back
    warnings.warn(f"tunedb: {message}", TunedbWarning, stacklevel=level)


def report(message: str) -> None:
    """Like `warn`, but it prints where warnings are turned into errors, so the work goes on."""
    try:
        warn(message)
    except TunedbWarning as warning:
        print(warning, file=sys.stderr)


def announce(message: str) -> None:
    """Writes to standard error, whatever the warning filters say and however far exit has come."""
    with contextlib.suppress(OSError):
        os.write(2, f"tunedb: {message}\n".encode(errors="backslashreplace"))
