"""What one call of `install` set up."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import torch

from .._adapter import Address, Options, TunerClient, dumps, report
from . import _identity


class Session:
    def __init__(self, address: Address, options: Options) -> None:
        self.client = TunerClient("inductor", address, options)
        self._reported: set[str] = set()
        self._counted: set[str] = set()

    def client_for(self, device: torch.device, code: str) -> TunerClient:
        """A client for `code` on a device. The user's label and toolchain come first."""
        return self.client.replace(
            device=self.client.device or _identity.device_name(device),
            toolchain=self.client.toolchain or _identity.toolchain(device.type),
            code=code,
        )

    @contextlib.contextmanager
    def guard(self) -> Iterator[None]:
        """Turns the adapter's own faults into one warning. Keep Inductor's work outside it."""
        try:
            yield
        except Exception as error:
            if self.client.strict:
                raise
            self.report_once(
                f"Inductor {torch.__version__} tunes by itself, since {type(error).__name__}: "
                f"{error}. Pass strict=True to make this an error",
                topic="fault",
            )

    def report_once(self, message: str, topic: str = "") -> None:
        if (topic or message) not in self._reported:
            self._reported.add(topic or message)
            report(message)

    def count(self, question: Any, trials_run: int, trials_saved: int) -> None:
        """Counts a choice. Its repeats save nothing, since Inductor remembers them by itself."""
        text = dumps(question)
        if text not in self._counted:
            self._counted.add(text)
            self.client.count(trials_run=trials_run, trials_saved=trials_saved)
