"""JSON as the package writes it: compact, ASCII, and at ease with NumPy's numbers and arrays."""

from __future__ import annotations

import json
from typing import Any


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{value!r} is a {type(value).__name__}, which cannot be written as JSON")


dumps = json.JSONEncoder(separators=(",", ":"), default=_plain).encode
