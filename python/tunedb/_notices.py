"""What the user is told about a lookup, whose answer only the tuner gets to see."""

from __future__ import annotations

import logging

from ._errors import report, warn
from ._values import Best

# Most tuners time each config once, so this caveat is too usual for a warning.
_USUAL_CAVEAT = "unconfirmed"

_log = logging.getLogger("tunedb")


class Caveats:
    """Shows the caveats of one adapter's hits, without a warning for each kernel of a network."""

    def __init__(self) -> None:
        self._shown = {_USUAL_CAVEAT}

    def show(self, best: Best) -> None:
        """Logs each hit that has caveats, and warns of the first hit with each kind."""
        if best.record is None or not best.caveats:
            return
        message = (
            f"the config for {best.record.workload_name} has caveats ({', '.join(best.caveats)})"
        )
        if best.reason:
            message += f": {best.reason}"
        _log.info("%s", message)
        if not self._shown.issuperset(best.caveats):
            self._shown.update(best.caveats)
            report(f'{message}. Later configs with these are only logged, to the logger "tunedb"')


class Outages:
    """Warns once of each outage. Several clients may share one."""

    def __init__(self) -> None:
        self._shown: int | None = None

    def show(self, outage: int, reason: str) -> None:
        if outage != self._shown:
            self._shown = outage
            warn(f"{reason}. Lookups miss until it is back; pass strict=True to make this an error")


def explain_miss(best: Best) -> None:
    """Warns if a workload was tuned but has no winner here. One that was never tuned is normal."""
    if best.miss not in ("", "never_tried", "unreachable"):
        warn(f"no tuned config: {best.reason}")
