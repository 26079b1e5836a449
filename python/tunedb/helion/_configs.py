"""Checks configs that come from the server, and compares them with bans."""

from __future__ import annotations

import contextlib
from typing import Any, Iterable, Iterator

from helion import Config
from helion.autotuner.base_search import normalize_autotune_seed_configs

from .._adapter import same_value_text

_PATH_SETTING = "advanced_controls_file"


class SearchSpace:
    """The configs that one kernel may be given, for one set of arguments."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._banned: set[str] = set()

    def checked(self, values: Any) -> Any:
        """The values as a `Config`. Raises ValueError if they are none of this kernel's.

        Helion pastes a config's strings into the code that it generates, and takes one for a path.
        So each must be one that Helion or the kernel's author has offered.
        """
        if not isinstance(values, dict):
            raise ValueError("it is not an object")
        unknown = set(_strings(list(values.values()))) - self._offered_strings()
        if unknown:
            raise ValueError(f"{min(unknown)[:80]!r} is not among the kernel's choices")
        # Any other setting's word, such as "pointer", would do as the name of a file.
        path = values.get(_PATH_SETTING)
        if path and path not in self._offered_paths():
            raise ValueError(f"{str(path)[:80]!r} is not among the kernel's control files")
        try:
            self._normalized(values)
        except Exception as error:
            # Helion has no one kind of error for a config that does not fit.
            raise ValueError(f"Helion refuses it: {error}") from error
        return Config(**values)

    def ban(self, configs: Iterable[Any]) -> None:
        for values in configs:
            # A ban by name may be of another kernel's config, which cannot turn up here.
            with contextlib.suppress(ValueError):
                self._banned.add(self._normalized(self.checked(values).config))

    @property
    def has_bans(self) -> bool:
        return bool(self._banned)

    def is_banned(self, config: Any) -> bool:
        """Also if it spells out defaults that the ban leaves out, or the other way round."""
        try:
            return self.has_bans and self._normalized(config.config) in self._banned
        except Exception:
            # Every banned config fits the kernel. Helion deals with one that does not.
            return False

    def _normalized(self, values: dict[str, Any]) -> str:
        return same_value_text(self._kernel.config_spec.normalized_config(values).config)

    def _offered_paths(self) -> list[Any]:
        settings = self._kernel.settings
        seeds = normalize_autotune_seed_configs(settings)
        own = [settings.autotune_config_overrides, *self._kernel.configs, *seeds]
        return [*settings.autotune_search_acf, *(config.get(_PATH_SETTING) for config in own)]

    def _offered_strings(self) -> set[str]:
        spec, settings = self._kernel.config_spec, self._kernel.settings
        control_files = settings.autotune_search_acf or None
        generation = spec.create_config_generation(advanced_controls_files=control_files)
        # A list of settings has their choices in its `inner` fragment.
        fragments = [getattr(fragment, "inner", fragment) for fragment in generation.flat_spec]
        choices = [getattr(fragment, "choices", ()) for fragment in fragments]
        configs = [spec.default_config(), *spec.compiler_seed_configs, *self._kernel.configs]
        own = [settings.autotune_config_overrides, settings.autotune_seed_configs]
        return set(_strings([choices, configs, own]))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, Config):
        value = value.config
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings(list(value.items()))
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _strings(item)
