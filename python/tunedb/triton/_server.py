"""What the server knows about one launch, in terms of the caller's configs."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from .. import Unsupported
from .._adapter import TunerClient, current_trials, is_failing, same_value_text
from . import _disk
from ._call import FAILED, Call, Timing, Timings, fastest
from ._values import plain

_MILLIS_PER_SECOND = 1000


@dataclass
class Known:
    """`timings` has no banned config, and has the winner first."""

    banned: set[str] = field(default_factory=set)
    timings: Timings = field(default_factory=dict)


class Server:
    """Asks about one launch, with a client that names its device, code and toolchain."""

    def __init__(
        self, client: TunerClient, call: Call, tritons_key: list[Any], inputs: dict[str, Any]
    ) -> None:
        self._client = client
        self._call = call
        self._tritons_key = tritons_key
        self._key = [*tritons_key, inputs]

    def note_use(self) -> None:
        self._client.note_use(self._key)

    def known(self) -> Known:
        """The bans, and the trials of these very inputs."""
        if not self._client.server_keeps_code():
            raise Unsupported("the server is too old to tell versions of a kernel apart")
        # A ban on a cache file's key covers every size of input.
        bans = [*self._client.banned(self._key), *self._client.banned(self._tritons_key)]
        banned = set(map(same_value_text, bans))
        return Known(banned, self._timings(self._client, self._key, banned))

    def imported(self, banned: set[str]) -> Timings:
        """The trials of an imported cache file that Triton would use for this launch."""
        tritons_hash = _disk.tritons_hash(self._call)
        if not tritons_hash:
            return {}
        # The hash covers the toolchain, which a file does not name.
        file_client = self._client.replace(code=tritons_hash, toolchain="")
        return self._timings(file_client, self._tritons_key, banned)

    def suggested(self, count: int, among: list[str]) -> list[str]:
        """The `count` most promising configs of `among`, or as many as are suggested."""
        # The caller may lack many configs that did well elsewhere.
        suggestions = self._client.suggest(self._key, count, already_seen=len(self._call.configs))
        texts = dict.fromkeys(same_value_text(suggestion.config) for suggestion in suggestions)
        return [text for text in texts if text in among][:count]

    def submit(self, text: str, timing: Timing, error: str, tritons_hash: str) -> None:
        """Sends a trial as an entry of Triton's cache file."""
        # The text has its members sorted, and the file has them in the config's own order.
        fields = {**plain(vars(self._call.configs[text])), "pre_hook": json.loads(text)["pre_hook"]}
        line = json.dumps([fields, timing[0] if len(timing) == 1 else timing])
        context = json.dumps({"workload": self._key, "hash": tritons_hash})
        self._client.submit(line, context=context, error=error)

    def _timings(self, client: TunerClient, key: list[Any], banned: set[str]) -> Timings:
        texts = [text for text in self._call.configs if text not in banned]
        timings = {
            text: _timing(measured.best_cost)
            for text, measured in zip(texts, client.measured(key, map(json.loads, texts)))
            if measured.best_cost or measured.failures
        }
        if fastest(timings) is None:
            return timings

        # Only the server's winner has passed the rules on ties and on configs that fail lately.
        best = client.best(key)
        winner = same_value_text(best.config)
        if winner not in timings:
            return _from_records(client, key, timings)
        lowest = timings[winner]
        return {winner: lowest, **{it: _unless_below(lowest, timings[it]) for it in timings}}


def _from_records(client: TunerClient, key: list[Any], timings: Timings) -> Timings:
    """Applies the server's rules here, for a caller that lacks the server's winner."""
    current = dict(timings)
    for trials in current_trials(client.records(key)):
        text = same_value_text(trials[0].config)
        costs = [trial.costs for trial in trials if trial.status == "timed"]
        if text in current and costs:
            millis = [cost * _MILLIS_PER_SECOND for cost in min(costs)]
            current[text] = FAILED if is_failing(trials) else millis
    return current


def _timing(seconds: float | None) -> Timing:
    return [seconds * _MILLIS_PER_SECOND] * 3 if seconds else FAILED


def _unless_below(winners: Timing, timing: Timing) -> Timing:
    """A config that was once faster than the winner has been failing since."""
    return FAILED if timing < winners else timing
