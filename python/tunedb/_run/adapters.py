"""How `tunedb run` tells its command's processes to turn on the adapters, and how they do it."""

from __future__ import annotations

import functools
import importlib
import inspect
import json
import os
import sys
from pathlib import Path
from typing import Any

from .._client import Client
from .._errors import announce
from .._tuners import TUNERS, Tuner
from .startup import _tunedb_import_hook

_OPTIONS_VARIABLE = "TUNEDB_RUN_OPTIONS"
_STARTUP_FOLDER = Path(_tunedb_import_hook.__file__).resolve().parent
_AUTOMATIC = [tuner for tuner in TUNERS if tuner.run_after]

# Tuners whose adapter has been turned on or off, here or by the program, or has failed.
_settled: set[str] = set()
_has_defaults: set[str] = set()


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
            _settled.add(tuner.name)
            announce(f"{tuner.name} runs without tunedb: {type(error).__name__}: {error}")


def _turn_on(tuner: Tuner, options: dict[str, Any]) -> None:
    if tuner.name in _settled:
        return
    adapter = importlib.import_module(_adapter_of(tuner))
    # If the adapter imported the tuner, it is only half loaded, and this is called again later.
    if not hasattr(adapter, "install"):
        return
    if tuner.name not in _has_defaults:
        _has_defaults.add(tuner.name)
        _give_defaults(tuner, adapter, options)
    # If the adapter was imported just now, that has turned it on.
    if tuner.run_after in sys.modules and tuner.name not in _settled:
        adapter.install()


def _give_defaults(tuner: Tuner, adapter: Any, options: dict[str, Any]) -> None:
    """Makes `options` the defaults of `install`. What the program itself asks for stands."""
    install, uninstall = adapter.install, adapter.uninstall
    if "suggestions" not in inspect.signature(install).parameters:
        options = {name: value for name, value in options.items() if name != "suggestions"}

    @functools.wraps(install)
    def install_with_defaults(address: Any = None, **own: Any) -> None:
        _settled.add(tuner.name)
        for name, value in options.items():
            is_in_client = isinstance(address, Client) and getattr(address, name, None)
            if own.get(name) is None and not is_in_client:
                own[name] = value
        install(address, **own)

    @functools.wraps(uninstall)
    def uninstall_for_good() -> None:
        _settled.add(tuner.name)
        uninstall()

    adapter.install, adapter.uninstall = install_with_defaults, uninstall_for_good


def _adapter_of(tuner: Tuner) -> str:
    return f"tunedb.{tuner.name}"
