"""Runs a command so that whoever started this process can treat it as that command."""

from __future__ import annotations

import os
import signal
import subprocess
from types import FrameType

from .._errors import announce

# A shell's exit statuses.
_CANNOT_RUN = 126
_NOT_FOUND = 127
_KILLED_BY_SIGNAL = 128

_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


def run(command: list[str], environment: dict[str, str]) -> int:
    """Passes signals on to the command until it ends, and gives its exit status."""
    process: subprocess.Popen[bytes] | None = None
    too_early: list[int] = []

    def pass_on(number: int, _: FrameType | None) -> None:
        if process is None:
            too_early.append(number)
        # A terminal sends these to the command too, and a second Ctrl-C often means "now".
        elif number not in _FROM_KEYBOARD or not _is_in_the_foreground():
            process.send_signal(number)

    # What is ignored here, as under `nohup`, has to stay ignored in the command.
    heeded = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
    earlier_handlers = {number: signal.signal(number, pass_on) for number in heeded}
    try:
        # Launchers such as mpirun hand a command open descriptors.
        process = subprocess.Popen(command, env=environment, close_fds=False)
        for number in too_early:
            process.send_signal(number)
        status = process.wait()
    except OSError as error:
        announce(f"cannot run {command[0]}: {error.strerror}")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN
    finally:
        for signal_number, handler in earlier_handlers.items():
            signal.signal(signal_number, handler)
    return status if status >= 0 else _KILLED_BY_SIGNAL - status


def _is_in_the_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
