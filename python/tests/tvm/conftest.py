import os
import runpy
import sys
from pathlib import Path

# In this process, and through the path in every process that it starts.
QUICK = Path(__file__).parent / "quick"
runpy.run_path(str(QUICK / "sitecustomize.py"))
os.environ["PYTHONPATH"] = str(QUICK)
sys.path.append(str(QUICK))
