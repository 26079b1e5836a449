"""JSON as the package writes it: compact and ASCII. NumPy's numbers and arrays are accepted."""

from __future__ import annotations

import json
from typing import Any


def _from_numpy(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{value!r} is a {type(value).__name__}, which cannot be written as JSON")


dumps = json.JSONEncoder(separators=(",", ":"), default=_from_numpy).encode
