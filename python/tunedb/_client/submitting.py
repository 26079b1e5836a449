"""The client's methods that send records. They write to the spool and never wait for the server."""

from __future__ import annotations

import contextlib
import re
import shlex
import time
from typing import TYPE_CHECKING, Any, Iterable

from .. import _wire
from .._errors import warn
from .._spool import entries
from .._spool.outboxes import adopt_orphans
from .._tuners import TUNERS
from .._values import Delivery, Workload, WorkloadId

if TYPE_CHECKING:
    from . import Client

DEFAULT_TUNER = "custom"

# A target's model, as an option or as a JSON member. An instruction set names no machine.
_TARGET_MODEL = r"""(?:-model[= ]'?|"model": ?")(?!(?:unknown|x86_64|aarch64)\b)[^\s"']"""
_DEVICE_PATTERNS = [tuner.device_pattern for tuner in TUNERS if tuner.device_pattern]
_NAMES_DEVICE = re.compile("|".join([_TARGET_MODEL, *_DEVICE_PATTERNS]))


def submit(
    client: Client,
    workload: Any,
    config: Any,
    costs: float | Iterable[float] | None = None,
    *,
    error: str | BaseException | None = None,
    error_no: int | None = None,
    tuner: str | None = None,
    variant: str | None = None,
    target: Any = None,
    device: str | None = None,
    toolchain: str | None = None,
    code: str | None = None,
    mean_cost: float | None = None,
    trial_time: float | None = None,
    timestamp: float | None = None,
    untimed: bool = False,
    workload_name: str = "",
) -> None:
    """Stores one trial. It returns once the record is in the spool, and never waits for the server.

    Args:
        workload, config: Any JSON values; NumPy's numbers and arrays count.
        costs: The seconds of one run, or of each repeat. With none, the trial failed.
        error, error_no: What went wrong. Either marks the trial as failed.
        code: Which version of the kernel was measured. Default: the client's.
        mean_cost: The seconds to rank by. Default: the mean of `costs`.
        trial_time: The seconds that the whole trial took.
        timestamp: When it was measured, in Unix seconds. Default: now.
        untimed: This config won, but its time was not kept.
    """
    target = client.target if target is None else _wire.target_text(target)
    device = client.device if device is None else device
    toolchain = client.toolchain if toolchain is None else toolchain
    code = client.code if code is None else code

    # Unset fields are left out, since encoding them is most of what a submit costs.
    fields: dict[str, Any] = {"tuner": tuner or client.tuner or DEFAULT_TUNER, "config": config}
    if isinstance(workload, (Workload, WorkloadId)):
        fields["id"] = workload.id if isinstance(workload, Workload) else workload
    else:
        fields["key"] = workload
    if costs is not None:
        fields["costs"] = _seconds(costs)
    fields["timestamp"] = time.time() if timestamp is None else timestamp
    if target:
        fields["target"] = target
    if toolchain:
        fields["toolchain"] = toolchain
    if error or error_no:
        fields["error_no"] = error_no or 1
        fields["error_text"] = _error_text(error)
    has_details = variant is not None or mean_cost is not None or trial_time is not None
    if has_details or untimed or workload_name:
        fields.update(
            variant=variant,
            mean_cost=mean_cost,
            trial_time=trial_time,
            untimed=untimed,
            workload_name=workload_name,
        )

    # Plain fields need no format, variant, context or toolchain in the header.
    header = (client.source, client.worker, device, "", "", "", code, "", "", False)
    client._outbox.put(header, entries.json_entry(fields))
    if not device and target != client._device_check.last_settings:
        client._device_check.warn_if_unnamed(target, target, client.source)


def submit_line(
    client: Client,
    line: str,
    *,
    format: str = "",
    context: str = "",
    variant: str = "",
    device: str | None = None,
    error: str = "",
    toolchain: str | None = None,
    code: str | None = None,
    replace_toolchain: bool = False,
) -> None:
    """Stores one trial as the tuner itself writes it. Like `submit`, it never waits for the server.

    Args:
        format: One of the server's `info().formats`. Default: detected.
        context: The text that the line needs beside it, such as its module or its file's header.
        variant: The workload's variant where the format does not state it.
        error: What went wrong in a failed trial.
        toolchain, code: For a line that states none. Default: the client's.
        replace_toolchain: Whether the toolchain also replaces one that the line states.
    """
    if device is None:
        device = client.device
    if code is None:
        code = client.code
    toolchains = ("", client.toolchain) if toolchain is None else (toolchain, "")
    versions = (code, *toolchains, replace_toolchain and any(toolchains))
    header = (client.source, client.worker, device, format, variant, context, *versions)
    client._outbox.put(header, entries.line_entry(line, error))
    if not device and header != client._device_check.last_settings:
        client._device_check.warn_if_unnamed(header, line + context, client.source)


def flush(client: Client, timeout: float | None = None) -> Delivery:
    """Waits until the server has every record so far, and says what was sent since the last flush.

    The counts are for this process and server. They include what this process sent for others that
    share the spool. Raises Unavailable after `timeout` seconds (default: the client's); the records
    then stay in the spool. So they do after Unsupported, from a server that is too old for them.
    """
    adopt_orphans()
    return client._outbox.flush(client.timeout if timeout is None else timeout)


class DeviceCheck:
    """Warns one client, once, about records that name no device.

    It only decides whether to warn: the server works out a record's device. Searching every record
    would be slow, so only the first one with new settings is searched.
    """

    def __init__(self) -> None:
        self.last_settings: object = None
        self._has_warned = False

    def warn_if_unnamed(self, settings: object, text: str, source: str) -> None:
        self.last_settings = settings
        if self._has_warned or _NAMES_DEVICE.search(text):
            return
        self._has_warned = True
        warn(
            "records are going out with no device named, so they cannot be told from another "
            'machine\'s. Pass device="LABEL", or device=tunedb.local_device() if kernels run on '
            "this machine. To label them afterwards: "
            f"tunedb relabel --source {shlex.quote(source)} --device LABEL"
        )


def _error_text(error: str | BaseException | None) -> str:
    if isinstance(error, BaseException):
        return f"{type(error).__name__}: {error}"
    return error or ""


def _seconds(costs: Any) -> list[float]:
    if isinstance(costs, float):
        return [costs]
    if not isinstance(costs, (str, bytes)):
        with contextlib.suppress(TypeError, ValueError):
            return list(map(float, costs))
        with contextlib.suppress(TypeError, ValueError):
            return [float(costs)]
    raise TypeError(f"costs: {costs!r} is not a number of seconds, or a list of them")
