"""Kernel Tuner with tunedb as a cache that all workers share."""

from __future__ import annotations

import inspect
import json
from typing import Any, Callable, Dict

import kernel_tuner
from kernel_tuner import util
from kernel_tuner.interface import strategy_map

from . import _adapters, _json
from ._client import Client, client_for
from ._errors import report, warn
from ._suggested import kernel_tuner as _suggested
from ._values import Record

__all__ = ["tune_kernel"]

_TUNER = "kernel_tuner"
_FAILURES = ("InvalidConfig", "CompilationFailedConfig", "RuntimeFailedConfig", "ErrorConfig")


def tune_kernel(
    *args: Any,
    address: str | Client | None = None,
    device_label: str | None = None,
    suggestions: int = 0,
    **kwargs: Any,
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """`kernel_tuner.tune_kernel`, which starts from what is stored for this device and sends what it measures.

    Args:
        address: A server's address or a `tunedb.Client`. Default: $TUNEDB_SERVER, else 127.0.0.1:50051.
        device_label: The hardware's name. Default: the client's device, else the one that Kernel Tuner finds.
            (`device` is Kernel Tuner's own argument, the number of a GPU.)
        suggestions: How many configs from other devices and problem sizes to measure before the strategy starts.
    """
    call = inspect.signature(kernel_tuner.tune_kernel).bind(*args, **kwargs).arguments
    client = client_for(address, _TUNER, {} if device_label is None else {"device": device_label})
    strategy = call.get("strategy") or "brute_force"
    if isinstance(strategy, str):
        strategy = strategy_map.get(strategy)
    # Kernel Tuner itself explains an unknown strategy.
    if hasattr(strategy, "tune"):
        call["strategy"] = _SharingStrategy(strategy, client, call["kernel_name"], call["problem_size"], suggestions)
    results, environment = kernel_tuner.tune_kernel(**call)
    return results, environment


class _SharingStrategy:
    """Runs another strategy. It is the one hook that comes after the device is known and before the first trial."""

    def __init__(self, strategy: Any, client: Client, kernel_name: str, problem_size: Any, suggestions: int) -> None:
        self._suggestions = suggestions
        self._strategy = strategy
        self._client = client
        self._kernel_name = kernel_name
        self._problem_size = problem_size

    def tune(self, searchspace: Any, runner: Any, options: Any) -> Any:
        sized = not callable(self._problem_size)
        header = {
            "device_name": runner.get_device_info().name,
            "kernel_name": self._kernel_name,
            "problem_size": self._problem_size if sized else "callable",
            "tune_params_keys": list(options.tune_params),
            "tune_params": {name: list(values) for name, values in options.tune_params.items()},
            "objective": options.objective,
        }
        if sized:
            self._recall(self._client.device or header["device_name"], options)
        else:
            warn("problem_size is a function, so stored results may be of another size, and none are reused")
        context = _json.dumps(header)
        if not options.simulation_mode:
            options.cache = _SendingCache(options.cache, lambda key, entry: self._send(context, key, entry))
        client = self._client.replace(device=self._client.device or header["device_name"])
        key = [self._kernel_name, header["problem_size"]]
        first = _suggested.measure(client, key, self._suggestions, searchspace, runner, options)
        return _suggested.merge(first, self._strategy.tune(searchspace, runner, options), options)

    def _recall(self, device: str, options: Any) -> None:
        key = [self._kernel_name, self._problem_size]
        records = _adapters.stored(self._client, workload=key, tuner=_TUNER, device=device, exact=True)
        # The first entry of a config is kept: the newest that ran, else the newest failure.
        records.reverse()
        records.sort(key=lambda record: record.status == "failed")
        allowed = {
            name: {_json.dumps(value): value for value in values} for name, values in options.tune_params.items()
        }
        objectives = [options.objective] if isinstance(options.objective, str) else options.objective
        measured_objectives = set(objectives) - set(options.metrics or ())
        for record, entry in _adapters.usable(records, lambda record: (record, _entry(record))):
            config = record.config
            if config.keys() != allowed.keys() or not all(
                _json.dumps(config[name]) in allowed[name] for name in config
            ):
                continue
            if "__error__" in entry or measured_objectives <= entry.keys():
                values = {name: allowed[name][_json.dumps(config[name])] for name in allowed}
                util.store_cache(
                    ",".join(map(str, values.values())), {**entry, **values}, options.cachefile, options.cache
                )

    def _send(self, context: str, key: str, entry: dict[str, Any]) -> None:
        words = {name: str(value) for name, value in entry.items() if isinstance(value, util.ErrorConfig)}
        try:
            line = _json.dumps({key: {**entry, **words}})[1:-1]
        except TypeError as error:
            report(f"the result of {key} is not sent: {error}")
        else:
            self._client.submit_line(line, format=_TUNER, context=context)


class _SendingCache(Dict[str, Any]):
    """Kernel Tuner adds each result to its cache as soon as it is measured."""

    def __init__(self, known: dict[str, Any], send: Callable[[str, dict[str, Any]], None]) -> None:
        super().__init__(known)
        self._send = send

    def __setitem__(self, key: str, entry: dict[str, Any]) -> None:
        super().__setitem__(key, entry)
        self._send(key, entry)

    def __reduce__(self) -> tuple[Any, ...]:
        # The copies that parallel workers get must not send again.
        return dict, (dict(self),)


def _entry(record: Record) -> dict[str, Any]:
    """A record as Kernel Tuner holds it in its cache. Its times are milliseconds."""
    entry: dict[str, Any] = {"compile_time": 0, "verification_time": 0, "benchmark_time": 0}
    with _adapters.decoding():
        entry.update(record.config.items())
        if record.format == _TUNER:
            (original,) = json.loads(f"{{{record.original}}}").values()
            entry.update(original)
        elif record.mean_cost is not None:
            entry.update(time=1000 * record.mean_cost, times=[1000 * cost for cost in record.costs])
    if record.status == "failed":
        word = next((value for value in entry.values() if value in _FAILURES), "ErrorConfig")
        entry["__error__"] = getattr(util, word)()
    elif isinstance(entry.get("time"), int):
        # Kernel Tuner takes a time that is not a float for a failure.
        entry["time"] = float(entry["time"])
    return entry
