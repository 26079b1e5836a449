"""Sending records, through the spool."""

from __future__ import annotations

import contextlib
import re
import shlex
import time
from typing import TYPE_CHECKING, Any, Iterable

from .. import _wire
from .._errors import Error, report, warn
from .._spool import entries
from .._values import Delivery, Workload, WorkloadId
from .base import Base

if TYPE_CHECKING:
    from typing_extensions import Self

DEFAULT_TUNER = "custom"

# A target's model in either spelling, or a file's own device. This only decides whether to warn.
# On a CPU Kernel Tuner gives the instruction set as the device, which names no machine.
_NAMES_DEVICE = re.compile(r"""(?:-model[= ]'?|"(?:model|device_name)": ?")(?!(?:unknown|x86_64|aarch64)\b)[^\s"']""")


class Submitting(Base):
    _checked: object = None
    _warned_unnamed = False

    def submit(
        self,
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
            mean_cost: The seconds to rank by. Default: the mean of `costs`.
            trial_time: The seconds that the whole trial took.
            timestamp: When it was measured, in Unix seconds. Default: now.
            untimed: This config won, but its time was not kept.
        """
        fields: dict[str, Any] = {"tuner": tuner or self.tuner or DEFAULT_TUNER, "config": config}
        if isinstance(workload, (Workload, WorkloadId)):
            fields["id"] = workload.id if isinstance(workload, Workload) else workload
        else:
            fields["key"] = workload
        if costs is not None:
            fields["costs"] = _seconds(costs)
        fields["timestamp"] = time.time() if timestamp is None else timestamp
        target = self.target if target is None else _wire.target_text(target)
        if target:
            fields["target"] = target
        toolchain = self.toolchain if toolchain is None else toolchain
        if toolchain:
            fields["toolchain"] = toolchain
        if error or error_no:
            fields["error_no"] = error_no or 1
            fields["error_text"] = (
                f"{type(error).__name__}: {error}" if isinstance(error, BaseException) else error or ""
            )
        if untimed or workload_name or (variant, mean_cost, trial_time) != (None, None, None):
            fields.update(
                variant=variant,
                mean_cost=mean_cost,
                trial_time=trial_time,
                untimed=untimed,
                workload_name=workload_name,
            )
        device = self.device if device is None else device
        self._outbox.put((self.source, self.worker, device, "", "", ""), entries.json_entry(fields))
        if not device and target != self._checked:
            self._check_named(target, target)

    def submit_line(
        self,
        line: str,
        *,
        format: str = "",
        context: str = "",
        variant: str = "",
        device: str | None = None,
        error: str = "",
    ) -> None:
        """Stores one trial as the tuner itself writes it. Like `submit`, it never waits for the server.

        Args:
            format: Such as "autotvm". Default: detected.
            context: The text that the line needs beside it, such as MetaSchedule's workload line.
            variant: The workload's variant where the format does not state it.
            error: What went wrong in a failed trial.
        """
        if device is None:
            device = self.device
        header = (self.source, self.worker, device, format, variant, context)
        self._outbox.put(header, entries.line_entry(line, error))
        if not device and header != self._checked:
            self._check_named(header, line + context)

    def flush(self, timeout: float | None = None) -> Delivery:
        """Waits until the server has every record submitted so far, and says what was sent since the last flush.

        The counts are for this process and server, and include what it sent for others that share the spool.
        Raises Unavailable after `timeout` seconds (default: the client's); the records then stay in the spool.
        """
        return self._outbox.flush(self.timeout if timeout is None else timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Flushes. If the server is away this warns, or raises in strict mode."""
        try:
            self.flush()
        except Error as error:
            if self.strict:
                raise
            report(str(error))

    def _check_named(self, checked: object, text: str) -> None:
        self._checked = checked
        if not self._warned_unnamed and not _NAMES_DEVICE.search(text):
            self._warned_unnamed = True
            warn(
                "records are going out with no device named, so they cannot be told from another machine's. "
                'Pass device="LABEL", or device=tunedb.local_device() if kernels run on this machine. '
                f"To label them afterwards: tunedb relabel --source {shlex.quote(self.source)} --device LABEL"
            )


def _seconds(costs: Any) -> list[float]:
    if isinstance(costs, float):
        return [costs]
    if not isinstance(costs, (str, bytes)):
        with contextlib.suppress(TypeError, ValueError):
            return list(map(float, costs))
        with contextlib.suppress(TypeError, ValueError):
            return [float(costs)]
    raise TypeError(f"costs: {costs!r} is not a number of seconds, or a list of them")
