"""The cache class that takes the place of Helion's default one.

Helion's `RemoteCacheBackend` is given only a hash, with no kernel, effort or time. So this extends
the local cache as `RemoteAutotuneCache` does. It takes the default's name in Helion's list, which
reaches the kernels that exist already and leaves every other choice of cache alone.
"""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import uuid
from typing import Any

from helion import Config
from helion.autotuner import LocalAutotuneCache, cache_classes
from helion.autotuner.base_cache import should_skip_cache
from helion.autotuner.benchmark_provider import _MultiShapeAutotuneArgs

from .._adapter import dumps, report
from ._configs import SearchSpace
from ._identity import Identity, identify
from ._installation import Installation
from ._lookup import Lookup
from ._search import Search
from ._winner import Winner

_DEFAULT_CACHE = "LocalAutotuneCache"


def register(installation: Installation) -> None:
    default = cache_classes[_DEFAULT_CACHE]
    if default not in (LocalAutotuneCache, SharedCache):
        report(f"Helion's configs are not shared, since its default cache is {default.__name__}")
        return
    Installation.current = installation
    cache_classes[_DEFAULT_CACHE] = SharedCache


def unregister() -> None:
    Installation.current = None
    if cache_classes[_DEFAULT_CACHE] is SharedCache:
        cache_classes[_DEFAULT_CACHE] = LocalAutotuneCache


@dataclasses.dataclass(frozen=True)
class _Plan:
    """What is to happen for one set of arguments: a hit or a search."""

    identity: Identity
    question: list[Any]
    winner: Winner | None = None
    search: Search | None = None
    sends_winner: bool = False


class SharedCache(LocalAutotuneCache):  # type: ignore[misc]
    _plan: _Plan | None = None

    def autotune(self, *, skip_cache: bool = False) -> Any:
        """`skip_cache` forces a search, whose winner replaces the stored one."""
        installation = Installation.current
        if installation is None:
            return super().autotune(skip_cache=skip_cache)
        self._plan = None
        with installation.faults.survived():
            self._plan = self._make_plan(installation, is_forced=skip_cache)
        plan = self._plan
        if plan is None or plan.search is None:
            return super().autotune(skip_cache=skip_cache)

        # An error in here is the kernel's or Helion's own, and passes through.
        with plan.search.running():
            config = super().autotune(skip_cache=skip_cache)
        with installation.faults.survived():
            return self._share(config, plan, plan.search, is_forced=skip_cache)
        return config

    def get(self) -> Any:
        if self._plan is None:
            return super().get()
        return self._plan.winner and Config(**self._plan.winner.config)

    def read_local_file(self) -> Winner | None:
        if super().get() is None:
            return None
        return Winner.of_file(self._get_local_cache_path().read_text())

    def can_use(self, winner: Winner, space: SearchSpace) -> bool:
        config = Config(**winner.config)
        return not space.is_banned(config) and self._can_reuse(config)

    def _is_shareable(self) -> bool:
        # The ranks of a distributed kernel search in step, so a hit on only some would hang them.
        return (
            not should_skip_cache()
            and self._search_policy_allows_cache_io()
            and not isinstance(self.args, _MultiShapeAutotuneArgs)
            and self.kernel.env.process_group_name is None
        )

    def _make_plan(self, installation: Installation, *, is_forced: bool) -> _Plan | None:
        identity = identify(self, installation.client) if self._is_shareable() else None
        if identity is None:
            return None
        identity.client.note_use(identity.key)
        client = identity.job_client
        question = _job_question(identity, is_forced)
        lookup = Lookup(self, identity, installation.faults)

        if is_forced:
            lookup.read_bans()
        else:
            chosen = client.job_choice(question)
            found = Winner(**chosen) if chosen else lookup.winner()
            if found is not None:
                winner = Winner(**client.choose_for_job(question, dataclasses.asdict(found)))
                local = self.read_local_file()
                # A cache folder that cannot be written must not cost a hit.
                with contextlib.suppress(OSError):
                    if local != winner:
                        self._write_local_file(winner)
                # With a file in its cache, Helion would not have searched either.
                client.count(trials_run=0, trials_saved=0 if local else winner.trials)
                return _Plan(identity, question, winner=winner)

        seeds = lookup.suggestions(installation.suggestions)
        search = Search(self.kernel, lookup.space, seeds)
        # A record would wait in the spool for ever, if the server is too old to take it.
        return _Plan(identity, question, search=search, sends_winner=not lookup.is_server_too_old)

    def _share(self, config: Any, plan: _Plan, search: Search, *, is_forced: bool) -> Any:
        """Stores a search's winner, and gives the config that the whole job uses."""
        client = plan.identity.client
        own = Winner.of_search(config, plan.identity, search.seconds(config), search.trials)
        job_client = plan.identity.job_client
        chosen = Winner(**job_client.choose_for_job(plan.question, dataclasses.asdict(own)))
        client.count(trials_run=max(search.trials, 1), trials_saved=0)

        # Ranks that all missed send only their job's choice, so that a restart gets the same one.
        if plan.sends_winner and (is_forced or chosen == own):
            file_hash = self._get_local_cache_path().stem
            client.submit(self._write_local_file(own), context=dumps({"hash": file_hash}))
        else:
            self._write_local_file(chosen)
        return config if chosen == own else Config(**chosen.config)

    def _write_local_file(self, winner: Winner) -> str:
        """Gives the file on one line. Ranks share the folder, so it is made under another name."""
        path = self._get_local_cache_path()
        draft = path.with_name(f"tmp.{uuid.uuid4()}")
        writer: Any = copy.copy(self)
        writer._get_local_cache_path = lambda: draft
        writer.put(Config(**winner.config))
        line = winner.add_note_to(draft)
        draft.replace(path)
        return line


def _job_question(identity: Identity, is_forced: bool) -> list[Any]:
    """A job keeps its choices, so each forced search is a new question that later lookups ask."""
    name = dumps([identity.client.device, identity.job_client.code, identity.question])
    if is_forced:
        Installation.forced_searches[name] += 1
    return [identity.question, Installation.forced_searches[name]]
