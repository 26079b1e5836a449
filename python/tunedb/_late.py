"""The parts of the package that are imported at their first use, so that a process starts quickly.

`import tunedb` loads all that it takes to look up, submit, send and exit. A signal handler that
interrupted an import would find half a module, so records must never depend on a late one.
"""

from __future__ import annotations

import functools
import importlib
import os
import pkgutil

_PUBLIC_NAMES = {
    "_ban_values": ("Ban", "Banned", "Unbanned"),
    "_catalog_values": ("Device", "ServerInfo", "Snapshot"),
    "_client.comparing": ("ComparedWorkload", "Comparison", "SideWinner"),
    "_client.confirming": ("Confirmed", "Leaders"),
    "_client.inventory": ("Source", "Toolchain"),
    "_client.purging": ("Purged",),
    "_client.tensors": ("TensorDescription",),
    "_dataset": ("Dataset", "DatasetGroup"),
    "_device": ("local_device",),
    "_file_values": ("Exported", "Imported", "Problem"),
    "_fleet_values": ("BestChange", "Job", "MissedLookup", "Worker"),
    "_learning_values": ("DimensionProfile", "KnobProfile", "Profile", "Suggestion", "Suggestions"),
    "_suite_values": ("Suite", "SuiteAnswer", "SuiteEntry", "SuiteRecording", "SuiteReport"),
    "_undo_values": ("Checked", "LogEntry", "Reverted"),
}


def public_name(name: str, asked_of: str) -> object:
    """Imports a name of `tunedb`, for the `__getattr__` of the module `asked_of`."""
    for module, names in _PUBLIC_NAMES.items():
        if name in names:
            return getattr(importlib.import_module(f"tunedb.{module}"), name)
    raise AttributeError(f"module {asked_of!r} has no attribute {name!r}")


@functools.lru_cache(maxsize=None)
def _import_everything() -> None:
    """Runs before a fork. If another thread is importing one of these, this waits for it.

    A child has no such thread, so it would wait for that module's lock for ever.
    """
    for package in ("tunedb._client", "tunedb.v1"):
        for member in pkgutil.iter_modules(importlib.import_module(package).__path__):
            importlib.import_module(f"{package}.{member.name}")
    for module in _PUBLIC_NAMES:
        importlib.import_module(f"tunedb.{module}")
    # `_spool.folder` imports this for a long address.
    importlib.import_module("hashlib")


# These hooks run in reverse order. That of `logging` must run later than this one, since it takes
# a lock which the awaited import may need.
importlib.import_module("logging")
os.register_at_fork(before=_import_everything)
