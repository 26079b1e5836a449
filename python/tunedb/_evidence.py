"""Which records still count, for an adapter that must choose among them itself.

The server picks winners. But Kernel Tuner wants a time for every config, and a winner that cannot
be decoded needs a runner-up. These are the server's rules for those cases: see docs/matching.md.
"""

from __future__ import annotations

import collections
import json
from typing import Any, Iterable

from ._ban_values import Ban
from ._json import dumps
from ._values import Record

_FAILURES_IN_A_ROW = 2


def same_value_text(value: Any) -> str:
    """A text that is equal for JSON values that the server takes as equal, such as 8 and 8.0."""
    return json.dumps(json.loads(dumps(value), parse_float=_number), sort_keys=True)


def current_trials(records: Iterable[Record]) -> list[list[Record]]:
    """Each config's trials under the toolchain that measured it last, the oldest first.

    `records` are of one workload, device and code, in stored order.
    """
    by_config: dict[str, list[Record]] = collections.defaultdict(list)
    for record in records:
        by_config[same_value_text(record.config)].append(record)
    return [_under_last_toolchain(trials) for trials in by_config.values()]


def is_failing(trials: list[Record]) -> bool:
    """Whether a config has only failed, or has failed its last two trials."""
    return all(trial.status == "failed" for trial in trials[-_FAILURES_IN_A_ROW:])


def covers(ban: Ban, tuner: str, key: Any, variant: str | None, name: str) -> bool:
    """Whether the ban is for this workload. A `variant` of None means any."""
    if ban.name:
        return ban.name.lower() in name.lower()
    has_variant = variant is None or ban.variant in (None, variant)
    has_key = same_value_text(ban.key) == same_value_text(key)
    return ban.tuner in ("", tuner) and has_variant and has_key


def _under_last_toolchain(trials: list[Record]) -> list[Record]:
    # An old log may be imported late, so time orders the trials wherever it is known.
    if all(trial.timestamp is not None for trial in trials):
        trials = sorted(trials, key=lambda trial: trial.timestamp or 0)
    return [trial for trial in trials if trial.toolchain == trials[-1].toolchain]


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number
