"""Lets the ranks of one job make the same choice, and keep it to the end.

Two configs of a kernel may add up in another order, so ranks that differ drift apart. The rule is
that the first proposal for a question wins. No rank waits for another, since another may never run
that kernel. The server has no part in it, so it holds during an outage and with a token that only
reads.

The ranks on one machine share a file. Machines share the store of `torch.distributed`.
"""

from __future__ import annotations

import atexit
import contextlib
import hashlib
import json
import multiprocessing
import os
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from ._errors import report
from ._job_file import JobFile
from ._json import dumps

FILE_VARIABLE = "TUNEDB_JOB_FILE"

# Launchers set one of these in the processes that they start.
_RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK")


class Job:
    """This process's view of its job's choices. Questions and choices are JSON values."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock = threading.RLock()
        self._kept: dict[str, str] = {}
        self._file: JobFile | None = None
        try:
            self._file = JobFile(path)
        except OSError as error:
            self._give_up_file(error)

    def chosen(self, question: Any) -> Any:
        """The job's choice, or None if no rank has proposed one."""
        name = _digest(question)
        with self.lock:
            text = self._kept.get(name) or self._in_file(name, None) or _in_store(name, None)
            return None if text is None else self._settle(name, text)

    def choose(self, question: Any, proposal: Any) -> Any:
        """The job's choice, which is `proposal` unless another came first."""
        with self.lock:
            return self._settle(_digest(question), dumps(proposal))

    def close(self) -> None:
        with self.lock:
            if self._file is not None:
                with contextlib.suppress(OSError):
                    self._file.close()
            self._file = None

    def _settle(self, name: str, proposal: str) -> Any:
        if name not in self._kept:
            on_this_machine = self._in_file(name, proposal) or proposal
            self._kept[name] = _in_store(name, on_this_machine) or on_this_machine
        return json.loads(self._kept[name])

    def _in_file(self, name: str, proposal: str | None) -> str | None:
        if self._file is None:
            return None
        try:
            return self._file.first(name, proposal)
        except OSError as error:
            self._give_up_file(error)
            return None

    def _give_up_file(self, error: OSError) -> None:
        self.close()
        report(f"ranks may choose different configs, since {self.path} cannot be used: {error}")


_current: Job | None = None
_joining = threading.Lock()


def join() -> Job:
    """The job of this process. The job lasts for as long as any process that joined it lives."""
    global _current
    with _joining:
        if _current is None:
            _current = Job(_file_path())
        return _current


@atexit.register
def leave() -> None:
    global _current
    with _joining:
        if _current is not None:
            _current.close()
        _current = None


def _file_path() -> Path:
    if os.environ.get(FILE_VARIABLE):
        return Path(os.environ[FILE_VARIABLE]).absolute()
    name = _digest([os.geteuid(), _launcher()])
    try:
        folder = tempfile.gettempdir()
    except OSError:
        # No folder can be written to, so opening the file fails and warns.
        folder = "/tmp"
    return Path(folder, f"tunedb-job-{name}")


def _launcher() -> Any:
    """Something that the ranks on this machine have in common, and no other running job has."""
    if "RANK" in os.environ and "MASTER_PORT" in os.environ:
        return [os.environ.get("MASTER_ADDR"), os.environ["MASTER_PORT"]]
    # These names also reach a rank that has a wrapper script as its parent.
    if "PMIX_NAMESPACE" in os.environ:
        return os.environ["PMIX_NAMESPACE"]
    if os.environ.get("SLURM_STEP_NUM_TASKS", "1") != "1":
        return [os.environ.get("SLURM_JOB_ID"), os.environ.get("SLURM_STEP_ID")]
    if any(name in os.environ for name in _RANK_VARIABLES):
        return os.getppid()
    parent = multiprocessing.parent_process()
    return os.getpid() if parent is None else parent.pid


def _in_store(name: str, proposal: str | None) -> str | None:
    """The first proposal in the process group's store, if there is a process group."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or _is_forked_from_a_group or not _has_group():
        return None
    key = f"tunedb/{name}"
    try:
        store = distributed.distributed_c10d._get_default_store()
        if proposal is not None:
            return str(store.compare_set(key, "", proposal).decode())
        return str(store.get(key).decode()) if store.check([key]) else None
    except RuntimeError as error:
        report(f"machines may choose different configs, since their store failed: {error}")
        return None


def _has_group() -> bool:
    # A build of PyTorch without distributed support lacks this function.
    is_initialized = getattr(sys.modules.get("torch.distributed"), "is_initialized", None)
    return bool(is_initialized and is_initialized())


def _digest(value: Any) -> str:
    return hashlib.sha256(dumps(value).encode()).hexdigest()[:32]


# A forked child shares its parent's socket to the store, where two users would mix up replies.
_is_forked_from_a_group = False


def _after_fork() -> None:
    """Another thread may have held a lock at the fork, and the child has no such thread."""
    global _joining, _is_forked_from_a_group
    _joining = threading.Lock()
    _is_forked_from_a_group = _has_group()
    if _current is not None:
        _current.lock = threading.RLock()


os.register_at_fork(after_in_child=_after_fork)
