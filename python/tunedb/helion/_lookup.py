"""Finds the winner that a kernel should use, or the configs that its search should start from."""

from __future__ import annotations

import contextlib
import json
from typing import Any, Callable, Iterable, TypeVar

from .. import Record, Unsupported
from .._adapter import Faults, report
from ._configs import SearchSpace
from ._identity import SEARCH_HASHES, Identity
from ._winner import Winner

_HELION_FORMAT = "helion"

Answer = TypeVar("Answer")


class Lookup:
    """One kernel's questions to the server, for one set of arguments."""

    def __init__(self, cache: Any, identity: Identity, faults: Faults) -> None:
        self.space = SearchSpace(cache.kernel)
        self._cache = cache
        self._identity = identity
        self._faults = faults
        # It is strict so that an outage ends a whole question, and never passes for a miss.
        self._client = identity.client.replace(strict=True)
        self._is_server_away = False
        self.is_server_too_old = False

    def winner(self) -> Winner | None:
        """An adapter's winner comes first, then an imported file, and then the local file."""
        self.read_bans()
        stored = self._ask(lambda: self._searched_winner() or self._imported_winner())
        return stored or self._local_winner()

    def read_bans(self) -> None:
        self.space.ban(self._ask(self._bans) or [])

    def suggestions(self, count: int) -> list[Any]:
        """Up to `count` configs that fit the kernel."""
        if count == 0:
            return []
        configs = []
        for suggestion in self._ask(lambda: self._client.suggest(self._identity.key, count)) or []:
            with contextlib.suppress(ValueError):
                configs.append(self.space.checked(suggestion.config))
        return [config for config in configs if not self.space.is_banned(config)][:count]

    def _ask(self, question: Callable[[], Answer]) -> Answer | None:
        """None once the server has been away, or has refused."""
        if self._is_server_away:
            return None
        answers: list[Answer] = []
        with self._faults.survived():
            answers = self._identity.client.look_up(lambda: [question()], answers)
        self._is_server_away = not answers
        return answers[0] if answers else None

    def _bans(self) -> list[Any]:
        if not self._client.server_keeps_code():
            self.is_server_too_old = True
            raise Unsupported("the server is too old to tell versions of a kernel apart")
        keys = self._identity.answering_keys
        return [config for key in keys for config in self._client.banned(key)]

    def _searched_winner(self) -> Winner | None:
        keys = self._identity.answering_keys
        records = [self._client.best(key, include_original=True).record for key in keys]
        # The code covers these hashes, unless the user has named it.
        fitting = [record for record in records if record and self._agrees(record, SEARCH_HASHES)]
        newest_first = sorted(fitting, key=lambda record: -(record.timestamp or 0))
        return next(filter(None, map(self._usable, newest_first)), None)

    def _imported_winner(self) -> Winner | None:
        """A file that Helion wrote by itself answers if its key is Helion's key here."""
        key = self._cache.key
        files_client = self._client.replace(code=key.kernel_source_hash, toolchain="")
        # A file is stored under Helion's name for the card, unless its import named the device.
        for device in dict.fromkeys([self._client.device, key.hardware]):
            files = files_client.records(None, device=device)
            file = next((record for record in files if self._is_own_file(record)), None)
            if file is None:
                continue
            self.space.ban(files_client.banned(file.workload_id))
            file_client = files_client.replace(device=device, toolchain=file.toolchain)
            latest = file_client.best(file.workload_id, include_original=True).record
            if latest and self._is_own_file(latest):
                return self._usable(latest)
        return None

    def _local_winner(self) -> Winner | None:
        winner: Winner | None = self._cache.read_local_file()
        # With no server to say otherwise, the file answers as it would without this adapter.
        if winner is None or self._is_server_away:
            return winner
        is_current = winner.is_for(self._identity)
        return winner if is_current and self._cache.can_use(winner, self.space) else None

    def _is_own_file(self, record: Record) -> bool:
        return record.format == _HELION_FORMAT and self._agrees(record, vars(self._cache.key))

    def _agrees(self, record: Record, names: Iterable[str]) -> bool:
        """Whether these fields of Helion's key are the same in the record's file, if it has one."""
        if record.format != _HELION_FORMAT:
            return True
        fields = json.loads(record.original)["key"]["fields"]
        return all(fields.get(name, "") == str(getattr(self._cache.key, name)) for name in names)

    def _usable(self, record: Record) -> Winner | None:
        try:
            self.space.checked(record.config)
        except ValueError as error:
            report(f"record {record.id} of {self._identity.key[0]} is not used: {error}")
            return None
        note = Winner.of_file(record.original).note if record.format == _HELION_FORMAT else {}
        winner = Winner(record.config, note)
        return winner if self._cache.can_use(winner, self.space) else None
