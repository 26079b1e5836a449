"""Prepares this process, and those that it starts, for TVM 0.16."""

import importlib
import os
import sys

from support import ROOT

# XGBoost 3 crashes if this TVM was loaded before it.
importlib.import_module("xgboost")
# Otherwise a Relay build downloads logs.
os.environ["TOPHUB_LOCATION"] = "NONE"
# The tests tune the examples' kernels, which TVM's build processes import too.
sys.path.append(str(ROOT / "examples"))
sys.path.append(str(ROOT / "python" / "tests" / "autotvm"))
os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT / "examples"), str(ROOT / "python")])
