"""Measures the server's suggestions before Kernel Tuner's own strategy starts."""

from __future__ import annotations

from typing import Any, Collection, Dict, Tuple

from .._adapter import TunerClient

Point = Tuple[Any, ...]
"""A config as Kernel Tuner's runner takes it: one value for each parameter, in order."""
Result = Dict[str, Any]

# The server learns from three trials on, so it is asked again after every few.
_TRIALS_PER_ROUND = 4


def measure_suggestions(
    client: TunerClient, key: Any, count: int, searchspace: Any, runner: Any, options: Any
) -> list[Result]:
    """Runs up to `count` suggestions that lie in the search space, and gives their results."""
    results: list[Result] = []
    seen: set[Point] = set()
    while len(results) < count and not options.budget.is_done():
        # In simulation mode nothing is sent, so the server suggests the same configs again.
        suggestions = client.suggest(key, count, already_seen=len(seen))
        points = [to_point(suggestion.config, options.tune_params) for suggestion in suggestions]
        new_points = [
            point
            for point in dict.fromkeys(points)
            if point and point not in seen and searchspace.is_param_config_valid(point)
        ]
        batch = new_points[: min(_TRIALS_PER_ROUND, count - len(results))]
        if not batch:
            break
        seen.update(batch)
        results += _run_outside_budget(batch, runner, options)
    return results


def merge_results(
    suggested: list[Result], searched: list[Result], parameters: dict[str, Any]
) -> list[Result]:
    """All results, without the suggested ones that the strategy only read back from the cache."""
    measured = {to_point(result, parameters) for result in suggested}
    return suggested + without(searched, measured, parameters)


def without(
    results: list[Result], points: Collection[Any], parameters: dict[str, Any]
) -> list[Result]:
    """The results whose configs are not among `points`."""
    if not points:
        return results
    return [result for result in results if to_point(result, parameters) not in points]


def _run_outside_budget(batch: list[Point], runner: Any, options: Any) -> list[Result]:
    """A brute-force search needs all of `max_fevals` to reach every config, so it is refunded."""
    spent_before = options.budget.get_evaluations_spent()
    results = runner.run(batch, options)
    spent = options.budget.get_evaluations_spent() - spent_before
    options.budget.add_evaluations(-spent)
    return [result for result in results if result]


def to_point(config: Any, parameters: dict[str, Any]) -> Point | None:
    """The config in the caller's own values, or None if it has others."""
    point = []
    for name, values in parameters.items():
        choices = list(values)
        try:
            point.append(choices[choices.index(config[name])])
        except (KeyError, TypeError, ValueError):
            return None
    return tuple(point)
