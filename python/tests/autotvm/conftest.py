import os
import sys

from support import ROOT

# Otherwise a Relay build downloads logs.
os.environ["TOPHUB_LOCATION"] = "NONE"
# The tests tune the examples' kernels.
sys.path.append(str(ROOT / "examples"))
os.environ["PYTHONPATH"] = str(ROOT / "examples")
