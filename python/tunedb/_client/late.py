"""The groups of methods that are imported at their first use.

To a type checker, `late.banning.ban` is the function `ban`. When the code runs it is a stand-in,
which turns into that function when it is first read from `Client` or from a client.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any


class _Method:
    def __init__(self, module: str, function: str) -> None:
        self._module = module
        self._function = function

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner = owner
        self._name = name

    def __get__(self, client: object, kind: type | None = None) -> Any:
        function = getattr(importlib.import_module(self._module), self._function)
        setattr(self._owner, self._name, function)
        return function.__get__(client, kind)


class _Group:
    def __init__(self, name: str) -> None:
        self._module = f"tunedb._client.{name}"

    def __getattr__(self, function: str) -> _Method:
        # Tools probe every object of a module for names such as `__wrapped__`.
        if function.startswith("_"):
            raise AttributeError(function)
        return _Method(self._module, function)


if TYPE_CHECKING:
    from . import banning as banning
    from . import catalog as catalog
    from . import comparing as comparing
    from . import confirming as confirming
    from . import files as files
    from . import fleet_jobs as fleet_jobs
    from . import fleet_workers as fleet_workers
    from . import inventory as inventory
    from . import learning as learning
    from . import miss_lists as miss_lists
    from . import purging as purging
    from . import stored_records as stored_records
    from . import suite_methods as suite_methods
    from . import tensors as tensors
    from . import undoing as undoing
    from . import watching as watching
else:
    banning = _Group("banning")
    catalog = _Group("catalog")
    comparing = _Group("comparing")
    confirming = _Group("confirming")
    files = _Group("files")
    fleet_jobs = _Group("fleet_jobs")
    fleet_workers = _Group("fleet_workers")
    inventory = _Group("inventory")
    learning = _Group("learning")
    miss_lists = _Group("miss_lists")
    purging = _Group("purging")
    stored_records = _Group("stored_records")
    suite_methods = _Group("suite_methods")
    tensors = _Group("tensors")
    undoing = _Group("undoing")
    watching = _Group("watching")
