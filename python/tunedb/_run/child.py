"""Runs a command so that whoever started this process can treat it as that command."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from types import FrameType

from .._errors import announce

# A shell's exit statuses.
_CANNOT_RUN = 126
_NOT_FOUND = 127
_KILLED_BY_SIGNAL = 128

_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
# The command's end is noticed within this time even if another thread takes its signal.
_POLL_SECONDS = 0.5


def run(command: list[str], environment: dict[str, str]) -> int:
    """Passes signals on to the command until it ends, and gives its `Popen.returncode`."""
    process: subprocess.Popen[bytes] | None = None
    too_early: list[int] = []

    def pass_on(number: int, _: FrameType | None) -> None:
        if process is None:
            too_early.append(number)
        elif not _has_reached_the_command(number):
            process.send_signal(number)

    # What is ignored here, as under `nohup`, has to stay ignored in the command.
    heeded = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
    earlier_handlers = {number: signal.signal(number, pass_on) for number in heeded}
    try:
        # Launchers such as mpirun hand a command open descriptors.
        process = subprocess.Popen(command, env=environment, close_fds=False)
        for number in too_early:
            process.send_signal(number)
        return _wait(process, [number for number in heeded if number in _FROM_KEYBOARD])
    except OSError as error:
        announce(f"cannot run {command[0]}: {error.strerror}")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN
    finally:
        for signal_number, handler in earlier_handlers.items():
            signal.signal(signal_number, handler)


def exit_status(returncode: int) -> int:
    """The status to exit with. After Ctrl-C this process dies of it too, as the command did.

    Only that makes a shell leave the loop or the script that it is in.
    """
    if returncode == -signal.SIGINT:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGINT)
    return returncode if returncode >= 0 else _KILLED_BY_SIGNAL - returncode


def _wait(process: subprocess.Popen[bytes], from_keyboard: list[signal.Signals]) -> int:
    """Passes on a keyboard's signal if a program sent it, which a handler cannot tell."""
    if sys.platform == "linux":
        awaited = [*from_keyboard, signal.SIGCHLD]
        earlier_mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
        try:
            while process.poll() is None:
                received = signal.sigtimedwait(awaited, _POLL_SECONDS)
                # The kernel's own signals have a positive code.
                if received and received.si_signo in from_keyboard and received.si_code <= 0:
                    process.send_signal(received.si_signo)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, earlier_mask)
    return process.wait()


def _has_reached_the_command(number: int) -> bool:
    """A terminal signals the command too, and a second Ctrl-C often means "now"."""
    # On Linux `_wait` takes the keyboard's signals, except while the command is only starting.
    if number not in _FROM_KEYBOARD or sys.platform == "linux":
        return False
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
