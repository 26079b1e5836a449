"""What one call of `install` set up."""

from __future__ import annotations

from typing import Any

import torch

from .._adapter import Address, Faults, Options, TunerClient, dumps, report
from . import _identity


class Session:
    def __init__(self, address: Address, options: Options) -> None:
        self.client = TunerClient("inductor", address, options)
        self.faults = Faults(f"Inductor {torch.__version__} tunes by itself", self.client.strict)
        self._reported: set[str] = set()
        self._counted: set[str] = set()

    def client_for(self, device: torch.device, code: str) -> TunerClient:
        """A client for `code` on a device. The user's label and toolchain come first."""
        return self.client.replace(
            device=self.client.device or _identity.device_name(device),
            toolchain=self.client.toolchain or _identity.toolchain(device.type),
            code=code,
        )

    def report_once(self, message: str) -> None:
        if message not in self._reported:
            self._reported.add(message)
            report(message)

    def count(self, question: Any, trials_run: int, trials_saved: int) -> None:
        """Counts a choice. Its repeats save nothing, since Inductor remembers them by itself."""
        text = dumps(question)
        if text not in self._counted:
            self._counted.add(text)
            self.client.count(trials_run=trials_run, trials_saved=trials_saved)
