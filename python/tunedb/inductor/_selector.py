"""Hooks on `AlgorithmSelectorCache`, which picks among library calls and templates.

Inductor starts compiling the choices in `make_precompile_fn`, and times them in `do_autotuning`,
which may be much later. Both are given only the choices that need timing. So Inductor's own cache
file works as ever, and holds only what this machine has measured.

`PersistentCache.lookup` would be too late a place. It never sees the choices that failed to
compile, and is not told whether the ranks must time an operation together.
"""

from __future__ import annotations

import weakref
from typing import Any

from . import _choices, _hooks
from ._evidence import FAILED, Evidence
from ._hooks import Call
from ._race import Race
from ._session import Session

# Inductor's answer says neither which times are from its cache file, nor why a choice failed.
_measured: weakref.WeakKeyDictionary[Any, float] = weakref.WeakKeyDictionary()
_errors: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


def add_hooks() -> None:
    from torch._inductor import select_algorithm

    _hooks.wrap(
        select_algorithm.AlgorithmSelectorCache,
        {
            "make_precompile_fn": _precompile_entrants,
            "do_autotuning": _time_entrants,
            "autotune": _note_times,
            "benchmark_choice": _note_run_error,
        },
    )
    _hooks.wrap(select_algorithm, {"_log_autotune_exceptions": _note_compile_errors})


class _Precompiling:
    """Stands for Inductor's function that waits for the compiles, of which only some were begun."""

    def __init__(self, call: Call, entrants: list[Any]) -> None:
        self._call = call
        self._begun = set(entrants)
        self._wait = call.replace(choices=entrants).run()

    def __call__(self) -> Any:
        """For Inductor, if it tunes by itself after all."""
        return self.of(self._call["choices"])()

    def of(self, choices: list[Any]) -> Any:
        if self._begun.issuperset(choices):
            return self._wait
        return self._call.replace(choices=choices).run()


def _precompile_entrants(session: Session, call: Call) -> Any:
    entrants = None
    with session.faults.survived():
        if not _is_pipelined(session):
            entrants = _entrants_of_all_hints(session, call)
    return call.run() if entrants is None else _Precompiling(call, entrants)


def _entrants_of_all_hints(session: Session, call: Call) -> list[Any]:
    """A template may be made for one of several size hints, and each hint has its own race."""
    choices = call["choices"]
    hints = {None, *(getattr(choice, "hint_override", None) for choice in choices)}
    entrants = set()
    for hint in hints:
        rivals = [choice for choice in choices if getattr(choice, "hint_override", hint) == hint]
        race = _race(session, call, rivals, hint)
        if needs_timing := race.entrants():
            entrants.update(needs_timing)
        else:
            # This spares the server the same question from every layer of a network.
            race.settle({})
    return [choice for choice in choices if choice in entrants]


def _time_entrants(session: Session, call: Call) -> Any:
    from torch._inductor.select_algorithm import NoValidChoicesError

    shorter_call = None
    with session.faults.survived():
        if _can_be_shared(session, call):
            race = _race(session, call, call["choices"], call["hint_override"])
            entrants = race.entrants()
            shorter_call = call.replace(choices=entrants)
            precompiling = call["precompile_fn"]
    if shorter_call is None:
        return call.run()

    millis, all_failed = {}, None
    if entrants:
        if isinstance(precompiling, _Precompiling):
            shorter_call = shorter_call.replace(precompile_fn=precompiling.of(entrants))
        try:
            millis = shorter_call.run()
        except NoValidChoicesError as error:
            all_failed = error

    with session.faults.survived():
        _store_trials(race, entrants)
        times = race.settle({choice: millis.get(choice, FAILED) / 1000 for choice in entrants})
        race.count(entrants)
        if times:
            return {choice: seconds * 1000 for choice, seconds in times.items()}
    if all_failed is not None:
        raise all_failed
    return millis or call.run()


def _can_be_shared(session: Session, call: Call) -> bool:
    arguments = call.arguments()
    # A rank that skipped the timing of a collective would leave the others waiting for it.
    if arguments["is_collective"]:
        return False
    is_chosen_elsewhere = arguments.get("best_config_future") is not None
    return not is_chosen_elsewhere and not _is_pipelined(session)


def _is_pipelined(session: Session) -> bool:
    from torch._inductor import config

    is_pipelined = bool(getattr(config, "pipeline_max_autotune_gemm", False))
    if is_pipelined:
        session.report_once("with pipeline_max_autotune_gemm, Inductor tunes templates by itself")
    return is_pipelined


def _race(session: Session, call: Call, choices: list[Any], hint: int | None) -> Race:
    arguments = call.arguments()
    inputs_key = arguments.get("benchmark_inputs_key") or arguments["inputs_key"]
    key = _choices.workload_key(arguments["name"], inputs_key, hint, choices)
    configs = {choice: _choices.config(choice) for choice in choices}
    code = session.client.code or _choices.operations_code(configs)
    client = session.client_for(_choices.device_of(choices), code)
    return Race(Evidence(session, client, key, configs_have_code=True), configs, subject=key)


def _store_trials(race: Race, entrants: list[Any]) -> None:
    for choice in entrants:
        millis = FAILED if choice.failed else _measured.pop(choice, None)
        if millis is not None:
            race.evidence.add(race.configs[choice], millis / 1000, _errors.pop(choice, ""))


def _note_times(session: Session, call: Call) -> Any:
    millis = call.run()
    with session.faults.survived():
        _measured.update(millis)
    return millis


def _note_run_error(session: Session, call: Call) -> Any:
    try:
        millis = call.run()
    except Exception as error:
        with session.faults.survived():
            _errors[call["choice"]] = f"{type(error).__name__}: {error}"
        raise
    with session.faults.survived():
        # Inductor's timer says this of a launch that the GPU refuses.
        if millis == FAILED:
            _errors[call["choice"]] = "invalid config"
    return millis


def _note_compile_errors(session: Session, call: Call) -> Any:
    with session.faults.survived():
        for choice, error in call["exceptions"]:
            _errors[choice] = f"{type(error).__name__}: {error}"
    return call.run()
