"""What `install` was given, and what happens when the adapter fails."""

from __future__ import annotations

import collections
import contextlib
from typing import ClassVar, Iterator

from .. import TunedbWarning, Unsupported
from .._adapter import TunerClient, report


class Installation:
    current: ClassVar[Installation | None] = None
    forced_searches: ClassVar[collections.Counter[str]] = collections.Counter()
    """How often this process has forced a search for each question. It outlasts `uninstall`."""

    def __init__(self, client: TunerClient, suggestions: int) -> None:
        self.client = client
        self.suggestions = suggestions
        self._has_warned = False

    @contextlib.contextmanager
    def surviving_faults(self) -> Iterator[None]:
        """Ends the block at an error, with one warning in all. A strict client raises instead."""
        try:
            yield
        except TunedbWarning:
            # The user's warning filters have made it an error.
            raise
        except Exception as error:
            if self.client.strict:
                raise
            if not self._has_warned:
                self._has_warned = True
                is_old = isinstance(error, Unsupported)
                cause = "the server is too old" if is_old else type(error).__name__
                report(f"Helion goes on with only its local cache ({cause}): {error}")
