"""One launch of an autotuned kernel that has no config yet."""

from __future__ import annotations

import inspect
import math
import time
from typing import Any, Dict, List

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources, PTXASError

from .._adapter import same_value_text
from ._values import name_of, plain

Timing = List[float]
"""Milliseconds: the median and two percentiles, or whatever a custom `do_bench` gives."""

Timings = Dict[str, Timing]
"""By the config's text. Of equal timings the first wins."""

FAILED = [math.inf] * 3


class Call:
    """The launch's arguments, and the caller's configs by their texts.

    A text is the config's JSON, and is how the other modules refer to a config. Nothing but these
    `Config` objects is ever launched, since they hold functions and paths.
    """

    def __init__(
        self,
        tuner: Any,
        tuning_key: tuple[Any, ...],
        pruned_configs: list[Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> None:
        self.tuner = tuner
        self.tuning_key = tuning_key
        self.pruned_configs = pruned_configs
        self.args = args
        self.kwargs = kwargs
        self.arguments = {**dict(zip(tuner.arg_names, args)), **kwargs}
        self.configs = by_text(pruned_configs, tuner.configs)
        self.trials_run = 0
        self._seconds_timing = 0.0

        # The `triton.jit` function, under any `triton.heuristics`.
        self.kernel = tuner.fn
        while not inspect.isfunction(self.kernel.fn):
            self.kernel = self.kernel.fn
        self.name: str = tuner.base_fn.__name__

    def time(self, text: str) -> tuple[Any, str]:
        """Runs one trial as Triton would. Gives its result, and the message if it failed."""
        do_bench = self.tuner.do_bench
        message = ""

        # Triton turns a failure into three infinities, and drops its message.
        def noting_failure(*args: Any, **kwargs: Any) -> Any:
            nonlocal message
            try:
                return do_bench(*args, **kwargs)
            except Exception as error:
                message = _describe(error)
                raise

        started = time.perf_counter()
        self.tuner.do_bench = noting_failure
        try:
            result = self.tuner._bench(*self.args, config=self.configs[text], **self.kwargs)
        finally:
            self.tuner.do_bench = do_bench
        self._seconds_timing += time.perf_counter() - started
        self.trials_run += 1
        return result, message

    def can_launch(self, text: str) -> bool:
        """Compiles and loads a config, as its launch would. False if its trial would fail."""
        config = self.configs[text]
        if config.pre_hook is not None:
            config.pre_hook({**self.arguments, **config.all_kwargs()})
        kwargs = {**self.kwargs, "warmup": True}
        try:
            compiled = self.tuner.fn.run(*self.args, **kwargs, **config.all_kwargs())
            # Loading checks the GPU's limits. The interpreter has nothing to load.
            if hasattr(compiled, "_init_handles"):
                compiled._init_handles()
        except (CompileTimeAssertionFailure, OutOfResources, PTXASError):
            return False
        return True

    def finish(self, winner: str, timings: Timings) -> None:
        """Leaves the tuner and the arguments as Triton's own tuning run would."""
        config = self.configs[winner]
        self.tuner.cache[self.tuning_key] = config
        self.tuner.configs_timings = self.by_config(timings)
        self.tuner.bench_time = self._seconds_timing
        # This zeroes the `reset_to_zero` arguments, which a caller may have come to rely on.
        self.tuner.pre_hook({**self.arguments, **config.all_kwargs()}, reset_only=True)

    def by_config(self, timings: Timings) -> dict[Any, Timing]:
        return {self.configs[text]: timing for text, timing in timings.items()}


def by_text(configs: list[Any], declared: list[Any]) -> dict[str, Any]:
    """Each distinct config under its text. `declared` is the kernel's list before pruning."""
    texts: dict[str, Any] = {}
    for config in configs:
        fields = dict(vars(config))
        if config.pre_hook is not None:
            fields["pre_hook"] = _hook_name(config, [*declared, *configs])
        texts.setdefault(same_value_text(plain(fields)), config)
    return texts


def as_timing(result: Any) -> Timing:
    """A custom `do_bench` may give one number, and its numbers may be NumPy's or PyTorch's."""
    result = result.tolist() if hasattr(result, "tolist") else result
    numbers = result if isinstance(result, (list, tuple)) else [result]
    return [float(number) for number in numbers]


def fastest(timings: Timings) -> str | None:
    """The winner by Triton's rule, or None if no config works."""
    working = [text for text, timing in timings.items() if timing[0] < math.inf]
    return min(working, key=timings.__getitem__, default=None)


def _hook_name(config: Any, all_configs: list[Any]) -> str:
    """The name of a `pre_hook`. It is numbered if nothing else tells two configs apart."""
    name = name_of(config.pre_hook)
    hooks = dict.fromkeys(
        other.pre_hook
        for other in all_configs
        if name_of(other.pre_hook) == name and other.all_kwargs() == config.all_kwargs()
    )
    number = list(hooks).index(config.pre_hook)
    return f"{name} {number + 1}" if number else name


def _describe(error: BaseException) -> str:
    """An error in a function that the kernel calls has its message in the cause."""
    described = f"{type(error).__name__}: {error}"
    return f"{described}\n{_describe(error.__cause__)}" if error.__cause__ else described
