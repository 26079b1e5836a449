"""The tuning process. It takes two descriptors: a pipe that the worker holds open, and a file for the failure."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
import traceback

from . import attempt


def _end_with_worker(lifeline: int) -> None:
    """The pipe closes even if the worker is killed outright."""
    os.read(lifeline, 1)
    os.killpg(os.getpid(), signal.SIGKILL)


def _main(lifeline: int, failure: int) -> int:
    threading.Thread(target=_end_with_worker, args=(lifeline,), daemon=True).start()
    try:
        attempt.run(*pickle.load(sys.stdin.buffer))
    except Exception:
        os.write(failure, traceback.format_exc().encode(errors="replace"))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(_main(*map(int, sys.argv[1:])))
