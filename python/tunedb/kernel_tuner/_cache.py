"""Fills Kernel Tuner's cache from the server, and sends what is added to it."""

from __future__ import annotations

import json
from typing import Any, Dict

from kernel_tuner import util

from .. import Record
from .._adapter import TunerClient, dumps, report, tuner_errors, usable

TUNER = "kernel_tuner"
# The names of Kernel Tuner's classes of failure, which a cache file holds in place of a time.
_FAILURES = ("InvalidConfig", "CompilationFailedConfig", "RuntimeFailedConfig", "ErrorConfig")
# How the server's error text starts for a trial that ran, and has a score in place of a time.
_UNRANKED_START = "no time: "


class SendingCache(Dict[str, Any]):
    """A cache that sends each new entry. Kernel Tuner adds a result as soon as it is measured."""

    def __init__(self, known: dict[str, Any], client: TunerClient, header: dict[str, Any]) -> None:
        super().__init__(known)
        self._client = client
        self._context = dumps(header)

    def __setitem__(self, cache_key: str, entry: dict[str, Any]) -> None:
        super().__setitem__(cache_key, entry)
        try:
            line = _cache_line(cache_key, entry)
        except TypeError as error:
            report(f"the result of {cache_key} is not sent: {error}")
        else:
            self._client.submit(line, context=self._context)

    def __reduce__(self) -> tuple[Any, ...]:
        # The copies that parallel workers get must not send again.
        return dict, (dict(self),)


def load_stored(client: TunerClient, key: Any, options: Any) -> None:
    """Adds the stored records that lie in this run's space to its cache, so they are skipped."""
    records = client.records(key, target="")
    # The cache keeps a config's first entry, which should be the newest that ran.
    newest_first = records[::-1]
    failures_last = sorted(newest_first, key=lambda record: record.status == "failed")

    # Stored values are matched as JSON, since the caller's may be tuples or NumPy numbers.
    space = {
        name: {dumps(value): value for value in values}
        for name, values in options.tune_params.items()
    }
    objectives = [options.objective] if isinstance(options.objective, str) else options.objective
    # Kernel Tuner computes the user's metrics again, so an entry may lack those.
    required = set(objectives) - set(options.metrics or ())

    for config, entry in usable(failures_last, lambda record: (record.config, _entry(record))):
        values = _in_space(config, space)
        is_complete = "__error__" in entry or required <= entry.keys()
        if values is not None and is_complete:
            cache_key = ",".join(map(str, values.values()))
            util.store_cache(cache_key, {**entry, **values}, options.cachefile, options.cache)


def _in_space(config: dict[str, Any], space: dict[str, dict[str, Any]]) -> dict[str, Any] | None:
    """The config in the caller's own values and order, or None if it is outside the space."""
    if config.keys() != space.keys():
        return None
    try:
        return {name: choices[dumps(config[name])] for name, choices in space.items()}
    except KeyError:
        return None


def _cache_line(cache_key: str, entry: dict[str, Any]) -> str:
    """An entry as a cache file has it: `"key":{...}`, without braces around it."""
    written = {
        name: str(value) if isinstance(value, util.ErrorConfig) else value
        for name, value in entry.items()
    }
    return f"{dumps(cache_key)}:{dumps(written)}"


def _entry(record: Record) -> dict[str, Any]:
    """A record as Kernel Tuner holds it in its cache. Its times are milliseconds."""
    entry: dict[str, Any] = {"compile_time": 0, "verification_time": 0, "benchmark_time": 0}
    with tuner_errors():
        entry.update(record.config.items())
        if record.format == TUNER:
            (original,) = json.loads("{" + record.original + "}").values()
            entry.update(original)
        elif record.mean_cost is not None:
            entry["time"] = 1000 * record.mean_cost
            entry["times"] = [1000 * cost for cost in record.costs]
    if record.status == "failed" and not record.error_text.startswith(_UNRANKED_START):
        failure = next((value for value in entry.values() if value in _FAILURES), "ErrorConfig")
        entry["__error__"] = getattr(util, failure)()
    elif isinstance(entry.get("time"), int):
        # Kernel Tuner takes a time that is not a float for a failure.
        entry["time"] = float(entry["time"])
    return entry
