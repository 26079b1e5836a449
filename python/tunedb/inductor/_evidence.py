"""What the fleet knows about one workload's configs, and the trials that this process adds."""

from __future__ import annotations

import functools
import math
import re
from typing import Any, Dict

from .. import Record
from .._adapter import TunerClient, current_trials, is_failing, same_value_text
from ._session import Session

Config = Dict[str, Any]

FAILED = math.inf
CODE_FIELD = "code"
"""The field of a config that has a digest of its generated code, where configs differ in code."""

# A stored failure keeps every machine from trying a config, so these are not stored.
_MACHINES_FAULT = re.compile(
    r"\b(?:Memory|Import|ModuleNotFound|OS|Permission|FileNotFound|Timeout)Error\b"
    r"|out of memory|Cannot allocate memory|No space left|Killed signal|BrokenProcessPool"
    r"|No working C\+\+ compiler|Failed to find C compiler"
    r"|SIGKILL|error code -9\b|busy or unavailable"
    # cuBLAS and cuDNN say this if they get no memory, or if the context is broken.
    r"|_STATUS_(?:ALLOC_FAILED|NOT_INITIALIZED|INTERNAL_ERROR|EXECUTION_FAILED)"
    # After one of these, every later kernel of the process fails in the same way.
    r"|illegal memory access|unspecified launch failure|device-side assert|misaligned address"
    r"|illegal instruction|invalid program counter|hardware stack error|launch timed out"
    r"|uncorrectable (?:ECC|NVLink) error"
)


class Evidence:
    """Times are seconds. It asks the server once, when it is first asked itself."""

    def __init__(
        self, session: Session, client: TunerClient, key: list[Any], *, configs_have_code: bool
    ) -> None:
        self.session = session
        self.client = client
        self.key = key
        self.trials_run = 0
        self._configs_have_code = configs_have_code
        self._storing_client: TunerClient | None = client
        client.note_use(key)

    def seconds(self, config: Config) -> float | None:
        """A config's lowest time, which is what the server ranks by. `FAILED`, or None if new."""
        return self._stored.get(same_value_text(config))

    def is_banned(self, config: Config) -> bool:
        return _without_code(config) in self._banned

    def add(self, config: Config, seconds: float, error: str = "") -> None:
        """Stores a trial that this process has run.

        A failure needs its `error`. Inductor gives none for a choice that it has skipped, or whose
        subprocess timed out or died, and that may be no fault of the choice.
        """
        self.trials_run += 1
        if self._storing_client is None:
            return
        with self.session.faults.survived():
            if not math.isfinite(seconds):
                if error and not _MACHINES_FAULT.search(error):
                    self._storing_client.submit_fields(self.key, config, None, error=error)
            # Inductor gives 0 for an empty output, which the server would take for a failure.
            elif seconds > 0:
                self._storing_client.submit_fields(self.key, config, seconds)

    @functools.cached_property
    def _banned(self) -> set[str]:
        with self.session.faults.survived():
            return {_without_code(config) for config in self.client.banned(self.key)}
        return set()

    @functools.cached_property
    def _stored(self) -> dict[str, float]:
        stored = {}
        with self.session.faults.survived():
            for trials in current_trials(self._records()):
                times = [trial.mean_cost for trial in trials if trial.mean_cost is not None]
                if is_failing(trials):
                    stored[same_value_text(trials[0].config)] = FAILED
                elif times:
                    stored[same_value_text(trials[0].config)] = min(times)
        return stored

    def _records(self) -> list[Record]:
        if self.client.server_keeps_code():
            return self.client.records(self.key)

        self.session.report_once(
            "the server is too old to keep the versions of a kernel apart, so Inductor shares only "
            "its times for matrix products, convolutions and attention; upgrade the server"
        )
        if not self._configs_have_code:
            self._storing_client = None
            return []
        self._storing_client = self.client.replace(code="")
        return self._storing_client.records(self.key)


def _without_code(config: Any) -> str:
    """A ban holds on every device and for every shape, though these change the generated code."""
    if isinstance(config, dict):
        config = {name: value for name, value in config.items() if name != CODE_FIELD}
    return same_value_text(config)
