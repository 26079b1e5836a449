"""How `tunedb run` tells its command's processes to turn on the adapters, and how they do it."""

from __future__ import annotations

import importlib
import inspect
import json
import os
import sys
from pathlib import Path
from typing import Any

from .._errors import announce
from .._tuners import TUNERS, Tuner
from .startup import _tunedb_import_hook

_OPTIONS_VARIABLE = "TUNEDB_RUN_OPTIONS"
_STARTUP_FOLDER = Path(_tunedb_import_hook.__file__).resolve().parent
_AUTOMATIC = [tuner for tuner in TUNERS if tuner.run_after]

_turned_on: set[str] = set()


def variables(options: dict[str, Any]) -> dict[str, str]:
    """The environment under which each adapter's `install` is called with `options`."""
    modules = [name for tuner in _AUTOMATIC for name in (tuner.run_after, _adapter_of(tuner))]
    python_path = [str(_STARTUP_FOLDER), os.environ.get("PYTHONPATH", "")]
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, python_path)),
        _tunedb_import_hook.MODULES_VARIABLE: ",".join(modules),
        _OPTIONS_VARIABLE: json.dumps(options),
    }


def turn_on_after(imported: str) -> None:
    """Called once a tuner or an adapter has been imported. Either may import the other."""
    options = json.loads(os.environ.get(_OPTIONS_VARIABLE, "{}"))
    for tuner in _AUTOMATIC:
        if imported not in (tuner.run_after, _adapter_of(tuner)):
            continue
        try:
            _turn_on(tuner, options)
        except Exception as error:
            if options.get("strict"):
                raise
            _turned_on.add(tuner.name)
            announce(f"{tuner.name} runs without tunedb: {type(error).__name__}: {error}")


def _turn_on(tuner: Tuner, options: dict[str, Any]) -> None:
    if tuner.run_after not in sys.modules or tuner.name in _turned_on:
        return
    adapter = importlib.import_module(_adapter_of(tuner))
    # If the adapter imported the tuner, it is only half loaded, and this is called again later.
    # If it was imported just now, that has turned it on.
    if not hasattr(adapter, "install") or tuner.name in _turned_on:
        return
    _turned_on.add(tuner.name)
    if "suggestions" not in inspect.signature(adapter.install).parameters:
        options = {name: value for name, value in options.items() if name != "suggestions"}
    adapter.install(**options)


def _adapter_of(tuner: Tuner) -> str:
    return f"tunedb.{tuner.name}"
