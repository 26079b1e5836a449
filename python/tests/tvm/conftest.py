"""Makes TVM start quickly, and lets the tests import the modules in `quick`."""

import os
import runpy
import sys
from pathlib import Path

# This process runs the file itself. Those that it starts find it through PYTHONPATH.
QUICK = Path(__file__).parent / "quick"
runpy.run_path(str(QUICK / "sitecustomize.py"))
os.environ["PYTHONPATH"] = str(QUICK)
sys.path.append(str(QUICK))
