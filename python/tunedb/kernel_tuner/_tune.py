"""Hooks into a Kernel Tuner run by wrapping its strategy."""

from __future__ import annotations

import copy
import inspect
import json
from dataclasses import dataclass
from typing import Any

import kernel_tuner
from kernel_tuner.interface import strategy_map

from .. import Record
from .._adapter import Address, Options, TunerClient, dumps, report, warn
from ._cache import TUNER, SendingCache, load_stored, mark_banned, stored_records
from ._cache_file import make_current, version_members
from ._code import code_hash
from ._suggest import measure_suggestions, merge_results, to_point, without


def tune_kernel(
    *args: Any,
    address: Address = None,
    device_label: str | None = None,
    suggestions: int = 0,
    code: str | None = None,
    toolchain: str | None = None,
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
        code: Which version of the kernel this is. Only results of the same code are reused.
            Default: the client's, else a hash of the source and of how it is compiled.
        toolchain: The compiler's version. Only its results are reused. Default: the client's.
    """
    arguments = inspect.signature(kernel_tuner.tune_kernel).bind(*args, **kwargs).arguments
    options: Options = {} if device_label is None else {"device": device_label}
    if code is not None:
        options["code"] = code
    if toolchain is not None:
        options["toolchain"] = toolchain
    client = TunerClient(TUNER, address, options)
    given = dict(arguments)
    # Kernel Tuner appends to these lists, which would change the hash of this run and the next.
    for name in ("compiler_options", "block_size_names"):
        if isinstance(arguments.get(name), list):
            arguments[name] = copy.copy(arguments[name])
    strategy = arguments.get("strategy") or "brute_force"
    if isinstance(strategy, str):
        strategy = strategy_map.get(strategy)
    # An unknown strategy is passed on as it is, so that Kernel Tuner explains it.
    if hasattr(strategy, "tune"):
        arguments["strategy"] = _SharingStrategy(strategy, client, given, suggestions)
    results, environment = kernel_tuner.tune_kernel(**arguments)
    return results, environment


@dataclass(eq=False)
class _SharingStrategy:
    """Runs another strategy. No other hook comes after the device is known and before a trial."""

    strategy: Any
    client: TunerClient
    arguments: dict[str, Any]
    """Those of `tune_kernel`, as the caller gave them."""
    suggestion_count: int

    def tune(self, searchspace: Any, runner: Any, options: Any) -> Any:
        code = self.client.code or code_hash(self.arguments, searchspace)
        version = version_members(code, self.client.toolchain)
        header = self._cache_header(runner, options, version)
        key = [header["kernel_name"], header["problem_size"]]
        reader = self._reader(header["device_name"], code)
        reader.note_use(key, target="")

        if options.simulation_mode:
            # The file is what is being simulated. It is closed, and nothing may be added to it.
            options.cachefile = None
        elif options.cachefile:
            make_current(options, header)
        spellings = _key_spellings(key)
        banned_configs = [config for spelling in spellings for config in reader.banned(spelling)]
        points = (to_point(config, options.tune_params) for config in banned_configs)
        banned = {point for point in points if point}
        if callable(self.arguments["problem_size"]):
            warn(
                "problem_size is a function, so stored results may be of another size, "
                "and none are reused"
            )
        else:
            records: list[Record] = []
            for spelling in spellings:
                stored = stored_records(reader, spelling, version)
                _show_caveats(reader, spelling, stored)
                records += stored
            load_stored(records, options)
        mark_banned(banned, options)
        if not options.simulation_mode:
            options.cache = SendingCache(options.cache, self.client, header)

        suggested = measure_suggestions(
            reader, key, self.suggestion_count, searchspace, runner, options
        )
        # Some strategies share one module, which reads here which of them was meant.
        options["strategy"] = self.arguments.get("strategy")
        searched = self.strategy.tune(searchspace, runner, options)
        results = merge_results(suggested, searched or [], options.tune_params)
        return without(results, banned, options.tune_params)

    def _reader(self, found_device: str, code: str) -> TunerClient:
        """Records take their device and code from the header, but lookups have to name them."""
        if not self.client.server_keeps_code():
            report(
                "the server is too old to keep the versions of a kernel apart. This run reuses "
                "only results of its own version, but the server's best configs mix them all; "
                "upgrade the server"
            )
            code = ""
        return self.client.replace(device=self.client.device or found_device, code=code)

    def _cache_header(self, runner: Any, options: Any, version: dict[str, str]) -> dict[str, Any]:
        """What Kernel Tuner writes at the top of a cache file, and the kernel's version."""
        problem_size = self.arguments["problem_size"]
        return {
            "device_name": runner.get_device_info().name,
            "kernel_name": self.arguments["kernel_name"],
            "problem_size": "callable" if callable(problem_size) else problem_size,
            "tune_params_keys": list(options.tune_params),
            "tune_params": {name: list(values) for name, values in options.tune_params.items()},
            "objective": options.objective,
            **version,
        }


def _key_spellings(key: list[Any]) -> list[list[Any]]:
    """The keys that Kernel Tuner's own cache takes for one, with this one last.

    To it the sizes `64` and `(64,)` are the same, but each is a workload with an id of its own.
    """
    kernel_name, size = json.loads(dumps(key))
    if not isinstance(size, list):
        return [[kernel_name, [size]], key]
    if len(size) == 1:
        return [[kernel_name, size[0]], key]
    return [key]


def _show_caveats(reader: TunerClient, key: Any, reused: list[Record]) -> None:
    """Asking for the winner shows them. With nothing to reuse, asking would count as a miss."""
    if any(record.status == "timed" for record in reused):
        reader.best(key, target="")
