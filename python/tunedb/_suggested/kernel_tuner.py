"""Suggestions first, for Kernel Tuner."""

from __future__ import annotations

from typing import Any

from .._client import Client
from . import with_spares

# The server learns from three trials on, so it is asked again after each few.
_ROUND = 4


def measure(client: Client, key: Any, count: int, searchspace: Any, runner: Any, options: Any) -> list[dict[str, Any]]:
    """Runs up to `count` suggestions that lie in the search space, and gives their results."""
    results: list[dict[str, Any]] = []
    seen: set[tuple[Any, ...]] = set()
    while len(results) < count and not options.budget.is_done():
        # In simulation mode nothing is sent, so the server suggests the same configs again.
        suggested = client.suggest(key, with_spares(count) + len(seen))
        points = dict.fromkeys(_point(suggestion.config, options.tune_params) for suggestion in suggested)
        fresh = [point for point in points if point and point not in seen and searchspace.is_param_config_valid(point)]
        batch = fresh[: min(_ROUND, count - len(results))]
        if not batch:
            break
        seen.update(batch)
        spent = options.budget.get_evaluations_spent()
        results += filter(None, runner.run(batch, options))
        # They come on top of `max_fevals`: a brute-force search needs all of its budget to reach every config.
        options.budget.add_evaluations(spent - options.budget.get_evaluations_spent())
    return results


def _point(config: Any, parameters: dict[str, Any]) -> tuple[Any, ...]:
    """The config in the caller's own values, or () if it has others."""
    try:
        return tuple(list(values)[list(values).index(config[name])] for name, values in parameters.items())
    except (KeyError, TypeError, ValueError):
        return ()


def merge(first: list[dict[str, Any]], later: list[Any], options: Any) -> list[Any]:
    """All results, without those that the strategy only read back from the cache."""
    measured = {_point(result, options.tune_params) for result in first}
    return first + [result for result in later or () if _point(result, options.tune_params) not in measured]
