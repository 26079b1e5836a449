"""Fills Kernel Tuner's cache from the server, and sends what is added to it."""

from __future__ import annotations

import dataclasses
import json
from typing import Any, Dict, Iterable

from kernel_tuner import util

from .. import Record
from .._adapter import TunerClient, current_trials, dumps, is_failing, report, tuner_errors, usable
from ._cache_file import version_in
from ._suggest import Point

TUNER = "kernel_tuner"
# The names of Kernel Tuner's classes of failure, which a cache file holds in place of a time.
_FAILURES = ("InvalidConfig", "CompilationFailedConfig", "RuntimeFailedConfig", "ErrorConfig")
# How the server's error text starts for a trial that ran, and has a score in place of a time.
_UNRANKED_START = "no time: "
_NO_WORK = {"compile_time": 0, "verification_time": 0, "benchmark_time": 0}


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


def stored_records(client: TunerClient, key: Any, version: dict[str, str]) -> list[Record]:
    """The records of this version of the kernel. A lookup.

    A client with no code is one of an old server, which has the version only in a record's header.
    """
    records = client.records(key, target="")
    if client.code:
        return records

    def ask() -> list[Record]:
        context_ids = {record.context_id for record in records if record.format == TUNER}
        current = {id for id in context_ids if version_in(client.context(id)) == version}
        return [record for record in records if record.context_id in current]

    return client.look_up(ask, [])


def load_stored(records: list[Record], options: Any) -> None:
    """Adds the records that lie in this run's space to its cache, so they are skipped."""
    # Stored values are matched as JSON, since the caller's may be tuples or NumPy numbers.
    space = {
        name: {dumps(value): value for value in values}
        for name, values in options.tune_params.items()
    }
    objectives = [options.objective] if isinstance(options.objective, str) else options.objective
    # Kernel Tuner computes the user's metrics again, so an entry may lack those.
    required = set(objectives) - set(options.metrics or ())

    for trials in current_trials(map(_with_score_as_success, records)):
        values = _in_space(trials[-1].config, space)
        entry = None if values is None else _newest_entry(trials, required)
        if values is None or entry is None:
            continue
        cache_key = _cache_key(values.values())
        util.store_cache(cache_key, {**entry, **values}, options.cachefile, options.cache)
        # That keeps an entry that the local file had, but the server knows what happened since.
        if not options.simulation_mode:
            options.cache[cache_key] = {**entry, **values}


def mark_banned(points: Iterable[Point], options: Any) -> None:
    """Makes Kernel Tuner skip these configs. The file is not told, since a ban may be lifted."""
    for point in points:
        values = dict(zip(options.tune_params, point))
        options.cache[_cache_key(point)] = {**_NO_WORK, **values, "__error__": util.InvalidConfig()}


def _with_score_as_success(record: Record) -> Record:
    """The server counts a trial with no time as failed, though it ran and has a score."""
    if record.status == "failed" and record.error_text.startswith(_UNRANKED_START):
        return dataclasses.replace(record, status="untimed")
    return record


def _newest_entry(trials: list[Record], required: set[str]) -> dict[str, Any] | None:
    """The entry for a config: its newest trial that ran, unless the config is failing."""
    failing = is_failing(trials)
    newest_first = [trial for trial in trials[::-1] if (trial.status == "failed") == failing]
    entries = usable(newest_first, _entry)
    return next((entry for entry in entries if failing or required <= entry.keys()), None)


def _cache_key(values: Iterable[Any]) -> str:
    return ",".join(map(str, values))


def _in_space(config: Any, space: dict[str, dict[str, Any]]) -> dict[str, Any] | None:
    """The config in the caller's own values and order, or None if it is outside the space."""
    if not isinstance(config, dict) or config.keys() != space.keys():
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
    entry: dict[str, Any] = dict(_NO_WORK)
    with tuner_errors():
        entry.update(record.config.items())
        if record.format == TUNER:
            (original,) = json.loads("{" + record.original + "}").values()
            entry.update(original)
        elif record.mean_cost is not None:
            entry["time"] = 1000 * record.mean_cost
            entry["times"] = [1000 * cost for cost in record.costs]
    if record.status == "failed":
        failure = next((value for value in entry.values() if value in _FAILURES), "ErrorConfig")
        entry["__error__"] = getattr(util, failure)()
    elif isinstance(entry.get("time"), int):
        # Kernel Tuner takes a time that is not a float for a failure.
        entry["time"] = float(entry["time"])
    return entry
