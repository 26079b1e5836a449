"""Hooks on `CachingAutotuner`, which tunes pointwise kernels, reductions and the user's kernels.

Inductor reads its own cache in its compile workers, which are fresh interpreters. But it times a
kernel in the process that first launches it, so that is where these hooks are. Only there are the
arguments' real sizes known.
"""

from __future__ import annotations

import contextlib
import copy
import math
from pathlib import Path
from typing import Any, Callable, Iterator

import torch

from .._adapter import same_value_text
from . import _hooks, _identity
from ._evidence import FAILED, Config, Evidence
from ._hooks import Call
from ._race import Race
from ._session import Session


def add_hooks() -> None:
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    _hooks.wrap(
        CachingAutotuner,
        {"benchmark_all_configs": _time_entrants, "_coordinate_descent_tuning": _descend},
    )


def _time_entrants(session: Session, call: Call) -> Any:
    entrants = None
    with session.faults.survived():
        kernel, args, kwargs = call["self"], call["args"], call["kwargs"]
        evidence = _evidence(session, kernel, [*args, *kwargs.values()])
        configs = {launcher: _config(launcher.config) for launcher in kernel.launchers}
        # Ranks may first call a kernel with different sizes, and must still agree.
        race = Race(evidence, configs, subject=evidence.key[0])
        bench = kernel.bench
        entrants = race.entrants()
    if entrants is None:
        return call.run()

    timed_here = {}
    for launcher in entrants:
        timed_here[launcher] = bench(launcher, *args, **kwargs) / 1000
        error = _why_failed(kernel, launcher.config)
        evidence.add(configs[launcher], timed_here[launcher], error)

    times = timed_here
    with session.faults.survived():
        times = race.settle(timed_here)
        race.count(entrants)
        if not times:
            # Inductor will launch the first, which must not be a banned one.
            kernel.launchers = race.allowed()
    if not times and not timed_here:
        return call.run()

    # Inductor's own loop still runs, since it unloads the losers and zeroes `reset_to_zero`.
    with _shadowed(kernel, "bench", lambda launcher, *_, **__: times.get(launcher, FAILED) * 1000):
        return call.run()


def _descend(session: Session, call: Call) -> Any:
    descent = None
    with session.faults.survived():
        kernel = call["self"]
        evidence = _evidence(session, kernel, [*call["args"], *call["kwargs"].values()])
        descent = _Descent(evidence, kernel, _config(call["launcher"].config))
    if descent is None:
        return call.run()
    with _shadowed(kernel.coordesc_tuner, "autotune", descent.autotune):
        return call.run()


class _Descent:
    """Inductor's coordinate descent, which asks the fleet before it compiles and times a config.

    The same times lead it the same way. So it finds the stored winner by itself, and no config is
    ever built from what the server sent.
    """

    def __init__(self, evidence: Evidence, kernel: Any, start: Config) -> None:
        self._evidence = evidence
        self._kernel = kernel
        # Inductor's own times for the configs that it began with.
        self._first_millis = kernel.coordesc_tuner.lookup_in_cache
        self._walker = copy.copy(kernel.coordesc_tuner)
        self._compiled: dict[str, Any] = {}
        self._trials_needed = 0
        self._question = [evidence.key[0], "descent", start]
        agreed = evidence.client.job_choice(self._question)
        # The job's or this rank's seconds for each config on the way, or None if it failed.
        self._path: dict[str, float | None] = agreed or {}
        if agreed is None:
            # Asked now, since the descent would swallow a strict client's error.
            evidence.seconds(start)
            evidence.is_banned(start)

    def autotune(self, measure: Callable[[Any], float], start: Any, *_: Any) -> Any:
        """Takes the place of `CoordescTuner.autotune`. `measure` compiles and times a config."""
        self._compiled[same_value_text(_config(start))] = start
        self._walk(measure, start)
        session = self._evidence.session
        with session.faults.survived():
            self._path = self._evidence.client.choose_for_job(self._question, self._path)
            trials_run = self._evidence.trials_run
            question = [self._evidence.client.code, self._question]
            session.count(question, trials_run, self._trials_needed - trials_run)
        # Another rank may have been first, and gone another way.
        winner = self._walk(measure, start)
        # Inductor marks this object as final, and later looks for the mark on the compiled one.
        return self._compiled.get(same_value_text(_config(winner)), winner)

    def _walk(self, measure: Callable[[Any], float], start: Any) -> Any:
        def millis(triton_config: Any) -> float:
            text = same_value_text(_config(triton_config))
            if self._first_millis(triton_config) is None:
                self._trials_needed += 1
            if text not in self._path:
                seconds = self._seconds(measure, triton_config, may_fail=triton_config is not start)
                self._path[text] = seconds if math.isfinite(seconds) else None
            known = self._path[text]
            return FAILED if known is None else known * 1000

        self._walker.cached_benchmark_results = {}
        return self._walker.autotune(millis, start, None)

    def _seconds(
        self, measure: Callable[[Any], float], triton_config: Any, may_fail: bool
    ) -> float:
        config = _config(triton_config)
        if self._evidence.is_banned(config):
            return FAILED
        if (stored := self._evidence.seconds(config)) is not None:
            return stored
        if (millis := self._first_millis(triton_config)) is not None:
            return float(millis) / 1000
        self._compiled[same_value_text(config)] = triton_config
        try:
            seconds, error = measure(triton_config) / 1000, ""
        except Exception as raised:
            if not may_fail:
                raise
            seconds, error = FAILED, f"{type(raised).__name__}: {raised}"
        self._evidence.add(config, seconds, error or _why_failed(self._kernel, triton_config))
        return seconds


def _evidence(session: Session, kernel: Any, arguments: list[Any]) -> Evidence:
    name = kernel.inductor_meta.get("kernel_name") or kernel.fn.__name__
    # A kernel that is only made to time a fusion has not been named yet.
    if name.startswith("Placeholder."):
        name = kernel.fn.__name__
    device = torch.device(
        kernel.device_props.type.replace("hip", "cuda"), kernel.device_props.index
    )
    details = {"arguments": [_argument(each) for each in arguments], **_identity.conditions(device)}
    # A kernel from the graph cache comes without its file, and loading it again writes that.
    path = kernel.filename if Path(kernel.filename).exists() else kernel._reload_kernel().filename
    code = _identity.digest_of_triton_file(path, name)
    # Many generated kernels have one name, so the user's word for the code cannot stand alone.
    if session.client.code:
        code = f"{session.client.code} {code}"
    key = [_identity.without_counter(name), details]
    return Evidence(session, session.client_for(device, code), key, configs_have_code=False)


def _argument(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return _identity.tensor(value.dtype, value.shape, value.stride())
    # An integer may be a size. A float is data, such as a learning rate.
    return value if isinstance(value, int) else type(value).__name__


def _config(triton_config: Any) -> Config:
    from torch._inductor.runtime.triton_heuristics import config_to_dict

    return {
        name: value if value is None or isinstance(value, (int, str)) else str(value)
        for name, value in config_to_dict(triton_config).items()
    }


def _why_failed(kernel: Any, triton_config: Any) -> str:
    reasons = getattr(kernel, "benchmark_failure_reasons", {})
    for launcher, reason in reasons.items():
        if launcher.config is triton_config:
            return str(reason.name.lower().replace("_", " "))
    return "Inductor gave it no time"


@contextlib.contextmanager
def _shadowed(instance: Any, method: str, replacement: Callable[..., Any]) -> Iterator[None]:
    setattr(instance, method, replacement)
    try:
        yield
    finally:
        vars(instance).pop(method, None)
