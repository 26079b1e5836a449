"""Where the adapter enters Triton.

For a key that is not in its `cache`, `Autotuner.run` prunes the configs. If `cache_results` is on,
it then leaves the choice to `check_disk_cache`. The adapter replaces that method, and makes
`cache_results` read as on. Both are set on the class, which reaches subclasses and kernels that
exist already.

Nothing else calls that method. So later launches never come here, and nor does a warm-up that
only lists the configs.
"""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any, Callable

import triton
from triton.runtime.autotuner import Autotuner

from .. import Unsupported
from .._adapter import Address, Options, TunerClient, check_suggestions, report
from ._call import Call
from ._choice import Chooser

if TYPE_CHECKING:
    from typing_extensions import Unpack

_chooser: Chooser | None = None
_is_hooked = False
_tritons_check: Any = getattr(Autotuner, "check_disk_cache", None)


def install(address: Address = None, *, suggestions: int = 0, **options: Unpack[Options]) -> None:
    """Makes every autotuned kernel of this process use the stored trials, and store its own.

    It may be called before or after the kernels are defined. A second call replaces the settings.

    Args:
        address: The server, or a client. Default: $TUNEDB_SERVER.
        suggestions: After a miss, time only this many configs: those that did best on other
            shapes, devices, toolchains or code. Default: time all.
        options: The settings of a `Client`. `device`, `code` and `toolchain` replace what the
            adapter would find for each kernel.
    """
    global _chooser, _is_hooked, _tritons_check
    check_suggestions(suggestions)
    # Triton's records have no target, so a lookup must name none.
    client = TunerClient("triton", address, {**options, "target": ""})
    if _tritons_check is None:
        message = f"Triton {triton.__version__} lacks the hook that Triton 3.4 added"
        if client.strict:
            raise Unsupported(message)
        report(f"{message}, so its kernels are tuned without the server")
        return

    client.join_job()
    _chooser = Chooser(client, suggestions)
    if not _is_hooked:
        _tritons_check = Autotuner.check_disk_cache
        Autotuner.check_disk_cache = _check_disk_cache
        Autotuner.cache_results = property(_leaves_choice_to_check, _set_cache_results)
        _is_hooked = True


def uninstall() -> None:
    """Gives tuning back to Triton. Each kernel keeps the configs that were chosen so far."""
    global _chooser, _is_hooked
    _chooser = None
    # If another library has wrapped the hook since, it stays in place and passes each call on.
    if _is_hooked and Autotuner.check_disk_cache is _check_disk_cache:
        Autotuner.check_disk_cache = _tritons_check
        del Autotuner.cache_results
        _is_hooked = False


def _uses_disk(tuner: Any) -> bool:
    """The kernel's own `cache_results`."""
    return bool(vars(tuner).get("cache_results"))


def _leaves_choice_to_check(tuner: Any) -> bool:
    # A subclass with a disk cache of its own must not find it switched on.
    inherits_hook = type(tuner).check_disk_cache is Autotuner.check_disk_cache
    return _uses_disk(tuner) or (_chooser is not None and inherits_hook)


def _set_cache_results(tuner: Any, value: bool) -> None:
    vars(tuner)["cache_results"] = value


def _check_disk_cache(tuner: Any, tuning_key: Any, configs: Any, bench_fn: Any) -> bool:
    """Puts a config into `tuner.cache`, and says whether that took no trials."""
    disk_check = _tritons_check if _uses_disk(tuner) else None
    chooser = _chooser
    if chooser is not None:
        call = chooser.faults.guard(
            lambda: Call(tuner, tuning_key, configs, *_launch_arguments(bench_fn)), None
        )
        # A launch with `warmup` only compiles, so its times would mean nothing.
        if call is not None and not call.kwargs.get("warmup") and chooser.choose(call, disk_check):
            return call.trials_run == 0

    if disk_check is not None:
        return bool(disk_check(tuner, tuning_key, configs, bench_fn))
    bench_fn()
    return False


def _launch_arguments(bench_fn: Callable[[], None]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """What was passed to `Autotuner.run`. Triton hands it on only inside this closure."""
    variables = inspect.getclosurevars(bench_fn).nonlocals
    return variables["args"], variables["kwargs"]
