"""A search's winner, and the note in Helion's file that says what Helion leaves out.

The server reads the note too, in `src/tuners/helion/file.rs`. So a file with a note is the same
record whether the adapter sends it or someone imports it.
"""

from __future__ import annotations

import dataclasses
import json
import time
from pathlib import Path
from typing import Any

from .._adapter import same_value_text
from ._identity import Identity

_NOTE_MEMBER = "tunedb_record"


@dataclasses.dataclass(frozen=True)
class Winner:
    config: dict[str, Any]
    note: dict[str, Any]
    """Empty if Helion found the config without this adapter."""

    @classmethod
    def of_search(
        cls, config: Any, identity: Identity, seconds: float | None, trials: int
    ) -> Winner:
        note = {
            "workload": identity.key,
            **_place(identity),
            "seconds": seconds,
            "timestamp": time.time(),
            "trials": trials,
        }
        return cls(json.loads(config.to_json()), note)

    @classmethod
    def of_file(cls, text: str) -> Winner:
        file = json.loads(text)
        return cls(json.loads(file["config"]), dict(file.get(_NOTE_MEMBER) or {}))

    @property
    def trials(self) -> int:
        """How many configs its search timed, or 0 if that is not known."""
        trials = self.note.get("trials")
        return max(trials, 0) if isinstance(trials, int) else 0

    def is_for(self, identity: Identity) -> bool:
        """False if its note tells of another search, code, device or toolchain."""
        if not self.note:
            return True
        keys = map(same_value_text, identity.answering_keys)
        has_place = _place(identity).items() <= self.note.items()
        return has_place and same_value_text(self.note.get("workload")) in keys

    def add_note_to(self, path: Path) -> str:
        """Adds to the file that Helion has just written for the config. Gives it on one line."""
        file = json.loads(path.read_text())
        if self.note:
            file[_NOTE_MEMBER] = self.note
            path.write_text(json.dumps(file, indent=2))
        return json.dumps(file)


def _place(identity: Identity) -> dict[str, str]:
    client = identity.client
    return {"device": client.device, "toolchain": client.toolchain, "code": client.code}
