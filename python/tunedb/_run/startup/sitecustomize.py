"""Runs as each Python under `tunedb run` starts.

A system's own old Python may get here too, so this file has only syntax that every Python reads.
"""

import os
import sys

# Python imports only the first module of this name, so the one that this hides is imported here.
_folder = os.path.dirname(__file__)  # noqa: PTH120
_position = sys.path.index(_folder)
_this_module = sys.modules.pop("sitecustomize")

if sys.version_info >= (3, 8):  # noqa: UP036
    __import__("_tunedb_import_hook")

sys.path.remove(_folder)
try:
    __import__("sitecustomize")
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    # Some tools give their workers this process's `sys.path` in place of its PYTHONPATH.
    sys.path.insert(_position, _folder)
    sys.modules.setdefault("sitecustomize", _this_module)
