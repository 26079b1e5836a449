"""What `install` was given."""

from __future__ import annotations

import collections
from typing import ClassVar

from .._adapter import Faults, TunerClient


class Installation:
    current: ClassVar[Installation | None] = None
    forced_searches: ClassVar[collections.Counter[str]] = collections.Counter()
    """How often this process has forced a search for each question. It outlasts `uninstall`."""

    def __init__(self, client: TunerClient, suggestions: int) -> None:
        self.client = client
        self.suggestions = suggestions
        self.faults = Faults("Helion goes on with only its local cache", client.strict)
