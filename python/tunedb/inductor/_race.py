"""Decides which of Inductor's candidates need timing, and what time each has in the end."""

from __future__ import annotations

import math
from typing import Any

from .._adapter import same_value_text
from ._evidence import FAILED, Config, Evidence


class Race:
    """One choice among candidates, which are Inductor's own objects.

    The ranks of a job agree on every candidate's time, not only on the winner, because Inductor
    also uses the runners-up: to fuse what follows, or to ask for a least speed-up.
    """

    def __init__(self, evidence: Evidence, configs: dict[Any, Config], subject: Any) -> None:
        """`subject` says which of a job's choices this is."""
        self.evidence = evidence
        self.configs = configs
        self._texts = {candidate: same_value_text(config) for candidate, config in configs.items()}
        self._question = [subject, sorted(set(self._texts.values()))]
        self._agreed: dict[str, float] | None = evidence.client.job_choice(self._question)

    def entrants(self) -> list[Any]:
        """What to time: nothing if all is known, else the new candidates and the stored winner."""
        if self._agreed is not None:
            return []
        allowed = self.allowed()
        stored = self._stored()
        working = {candidate: time for candidate, time in stored.items() if time != FAILED}
        if not working:
            return allowed
        if len(stored) == len(allowed):
            return []
        winner = min(working, key=working.__getitem__)
        return [each for each in allowed if each is winner or each not in stored]

    def allowed(self) -> list[Any]:
        allowed = [
            candidate
            for candidate, config in self.configs.items()
            if not self.evidence.is_banned(config)
        ]
        if not allowed:
            self.evidence.session.report_once(
                f"every config of {self.evidence.key[0]} is banned, so one of them has to run"
            )
        return allowed or list(self.configs)

    def settle(self, timed_here: dict[Any, float]) -> dict[Any, float]:
        """The job's seconds for each candidate that works, given those of the entrants."""
        if self._agreed is None:
            proposal = self._proposal(timed_here)
            if not proposal:
                return {}
            self._agreed = self.evidence.client.choose_for_job(self._question, proposal)
        agreed = self._agreed or {}
        return {each: agreed[text] for each, text in self._texts.items() if text in agreed}

    def count(self, entrants: list[Any]) -> None:
        question = [self.evidence.client.code, self._question]
        trials_saved = len(self.configs) - len(entrants)
        self.evidence.session.count(question, self.evidence.trials_run, trials_saved)

    def _stored(self) -> dict[Any, float]:
        times = {each: self.evidence.seconds(self.configs[each]) for each in self.allowed()}
        return {candidate: time for candidate, time in times.items() if time is not None}

    def _proposal(self, timed_here: dict[Any, float]) -> dict[str, float]:
        """The lowest time counts, as it will for the next process. What failed here is out."""
        times = self._stored()
        for candidate, time in timed_here.items():
            works = math.isfinite(time)
            times[candidate] = min(time, times.get(candidate, FAILED)) if works else FAILED
        return {self._texts[each]: time for each, time in times.items() if time != FAILED}
