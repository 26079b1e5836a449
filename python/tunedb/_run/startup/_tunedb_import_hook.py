"""Turns on an adapter as soon as its tuner has been imported."""

from __future__ import annotations

import importlib
import os
import sys

# Importing `typing` would slow the start of every process.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, Sequence

MODULES_VARIABLE = "TUNEDB_RUN_MODULES"
"""The modules to wait for, with commas between."""


class _Finder:
    """Lets the other finders find a module, and wraps the loader that they give."""

    def __init__(self, modules: list[str]) -> None:
        self._modules = modules
        # Another tool's finder may in turn ask every finder, this one included.
        self._searching: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._modules or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec = _ask_every_finder(name, path, target)
        finally:
            self._searching.discard(name)
        # A plain folder that has the tuner's name has no loader.
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


def _ask_every_finder(
    name: str, path: Sequence[str] | None, target: ModuleType | None
) -> ModuleSpec | None:
    for finder in sys.meta_path:
        spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
        if spec is not None:
            return spec
    return None


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        # The module is to see nothing of this wrapper.
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _turn_on_adapters(module.__name__)


def _turn_on_adapters(imported: str) -> None:
    try:
        adapters = importlib.import_module("tunedb._run.adapters")
    except Exception as error:
        # It may be missing, or unable to work with this Python's protobuf.
        print(
            f"tunedb: {imported} runs without tunedb, since {sys.executable} cannot import it "
            f"({error}). Install tunedb for that Python",
            file=sys.stderr,
        )
    else:
        adapters.turn_on_after(imported)


if __name__ == "_tunedb_import_hook":
    sys.meta_path.insert(0, _Finder(os.environ.get(MODULES_VARIABLE, "").split(",")))
