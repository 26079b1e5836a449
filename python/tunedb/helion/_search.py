"""Steers one of Helion's searches through its public settings, and collects what it reports."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

from helion.autotuner.base_search import normalize_autotune_seed_configs
from helion.autotuner.metrics import register_post_autotune_hook, remove_post_autotune_hook

from ._configs import SearchSpace


class Search:
    def __init__(self, kernel: Any, space: SearchSpace, seeds: list[Any]) -> None:
        self._kernel = kernel
        self._settings: dict[str, Any] = {}
        self._reports: list[Any] = []
        if seeds:
            own_seeds = normalize_autotune_seed_configs(kernel.settings)
            self._settings["autotune_seed_configs"] = [*own_seeds, *seeds]
        if space.has_bans:
            own_filter = kernel.settings.autotune_config_filter

            def without_bans(config: Any) -> Any:
                config = own_filter(config) if own_filter else config
                return None if config is None or space.is_banned(config) else config

            self._settings["autotune_config_filter"] = without_bans

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Helion searches inside this block. Afterwards the kernel has its own settings again."""
        settings = self._kernel.settings
        with contextlib.ExitStack() as undo:
            for name, value in self._settings.items():
                undo.callback(setattr, settings, name, getattr(settings, name))
                setattr(settings, name, value)
            register_post_autotune_hook(self._add_report)
            undo.callback(remove_post_autotune_hook, self._add_report)
            yield

    @property
    def trials(self) -> int:
        return sum(report.num_configs_tested for report in self._reports)

    def seconds(self, config: Any) -> float | None:
        """The time that Helion reports for the search that chose this config, if it reports one."""
        chosen = [report for report in self._reports if report.selected_config == config.config]
        times = [report.best_perf_ms / 1000 for report in chosen if report.best_perf_ms > 0]
        return min(times, default=None)

    def _add_report(self, report: Any) -> None:
        # Under `autotune_best_of_k` there are several, and other threads may tune other kernels.
        if report.kernel_name == self._kernel.kernel.name:
            self._reports.append(report)
