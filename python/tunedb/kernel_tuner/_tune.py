"""Hooks into a Kernel Tuner run by wrapping its strategy."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any

import kernel_tuner
from kernel_tuner.interface import strategy_map

from .._adapter import Address, Options, TunerClient, warn
from ._cache import TUNER, SendingCache, load_stored
from ._suggest import measure_suggestions, merge_results


def tune_kernel(
    *args: Any,
    address: Address = None,
    device_label: str | None = None,
    suggestions: int = 0,
    **kwargs: Any,
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """`kernel_tuner.tune_kernel`, which skips what is stored for this device and sends the rest.

    Args:
        address: A server's address or a `tunedb.Client`. Default: $TUNEDB_SERVER, else
            127.0.0.1:50051.
        device_label: The hardware's name. Default: the client's device, else the one that Kernel
            Tuner finds. (`device` is Kernel Tuner's own argument, the number of a GPU.)
        suggestions: How many configs from other devices and problem sizes to measure before the
            strategy starts.
    """
    arguments = inspect.signature(kernel_tuner.tune_kernel).bind(*args, **kwargs).arguments
    options: Options = {} if device_label is None else {"device": device_label}
    client = TunerClient(TUNER, address, options)
    strategy = arguments.get("strategy") or "brute_force"
    if isinstance(strategy, str):
        strategy = strategy_map.get(strategy)
    # An unknown strategy is passed on as it is, so that Kernel Tuner explains it.
    if hasattr(strategy, "tune"):
        arguments["strategy"] = _SharingStrategy(
            strategy, client, arguments["kernel_name"], arguments["problem_size"], suggestions
        )
    results, environment = kernel_tuner.tune_kernel(**arguments)
    return results, environment


@dataclass(eq=False)
class _SharingStrategy:
    """Runs another strategy. No other hook comes after the device is known and before a trial."""

    strategy: Any
    client: TunerClient
    kernel_name: str
    problem_size: Any
    suggestion_count: int

    def tune(self, searchspace: Any, runner: Any, options: Any) -> Any:
        header = self._cache_header(runner, options)
        key = [self.kernel_name, header["problem_size"]]
        # Records take their device from the header, but lookups have to name it.
        reader = self.client.replace(device=self.client.device or header["device_name"])

        if callable(self.problem_size):
            warn(
                "problem_size is a function, so stored results may be of another size, "
                "and none are reused"
            )
        else:
            load_stored(reader, key, options)
        if not options.simulation_mode:
            options.cache = SendingCache(options.cache, self.client, header)

        suggested = measure_suggestions(
            reader, key, self.suggestion_count, searchspace, runner, options
        )
        searched = self.strategy.tune(searchspace, runner, options)
        return merge_results(suggested, searched or [], options.tune_params)

    def _cache_header(self, runner: Any, options: Any) -> dict[str, Any]:
        """What Kernel Tuner writes at the top of a cache file."""
        return {
            "device_name": runner.get_device_info().name,
            "kernel_name": self.kernel_name,
            "problem_size": "callable" if callable(self.problem_size) else self.problem_size,
            "tune_params_keys": list(options.tune_params),
            "tune_params": {name: list(values) for name, values in options.tune_params.items()},
            "objective": options.objective,
        }
