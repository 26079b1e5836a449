"""Turns gRPC's errors into `tunedb.Error`."""

from __future__ import annotations

from typing import Any

from . import _errors
from ._endpoint import proxy_hint

TOO_LARGE_FOR_PROXY = "TOO_LARGE_FOR_PROXY"

_ERRORS: dict[str, type[_errors.Error]] = {
    "UNAVAILABLE": _errors.Unavailable,
    # The server's own timeout arrives as CANCELLED.
    "CANCELLED": _errors.DeadlineExceeded,
    "DEADLINE_EXCEEDED": _errors.DeadlineExceeded,
    "INVALID_ARGUMENT": _errors.InvalidArgument,
    "OUT_OF_RANGE": _errors.InvalidArgument,
    "NOT_FOUND": _errors.NotFound,
    "ALREADY_EXISTS": _errors.AlreadyExists,
    "UNAUTHENTICATED": _errors.PermissionDenied,
    "PERMISSION_DENIED": _errors.PermissionDenied,
}


def translate(failure: Any, server: str) -> _errors.Error:
    code = failure.code().name
    message = failure.details() or code
    reason = dict(failure.trailing_metadata() or ()).get("tunedb-reason", "")
    kind = _ERRORS.get(code, _errors.Error)
    if not reason and message.endswith("status: 413"):
        message = (
            f"a proxy at {server} refused the request as too large (HTTP 413); "
            "raise its limit, which nginx calls client_max_body_size"
        )
        return _errors.Error(message, code, TOO_LARGE_FOR_PROXY)
    # A call that a proxy or the network cuts off has no code of its own. It differs from an error
    # of the server's in that the server always gives a reason.
    if not reason and code in ("INTERNAL", "UNKNOWN"):
        kind = _errors.Unavailable
    if issubclass(kind, _errors.Unavailable):
        # gRPC puts a line of its own detail before the cause.
        cause = message.rpartition("Failed to connect to remote host: ")[2]
        message = f"no answer from {server}: {cause}"
        if not reason:
            message += proxy_hint(server)
    return kind(message, code, reason)


def is_overload(error: _errors.Error) -> bool:
    """Whether the server is well, but has no room for the request now."""
    return error.reason == "OVERLOADED"
