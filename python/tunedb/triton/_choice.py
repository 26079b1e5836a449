"""Chooses a launch's config. The first of these that has an answer gives it:

1. the choice of another rank of the job
2. the trials that are stored for these very inputs, against which new configs race
3. Triton's disk cache, or an imported file of it
4. timing the suggestions, if the user asked for that
5. timing every config
"""

from __future__ import annotations

import functools
from typing import Any, Callable, TypeVar

from .. import Unsupported
from .._adapter import Faults, TunerClient, dumps, report
from . import _code, _disk, _machine, _workload
from ._call import FAILED, Call, Timing, Timings, as_timing, by_text, fastest
from ._server import Known, Server

Answer = TypeVar("Answer")


class Chooser:
    """The settings of one `install`, and what it has warned of."""

    def __init__(self, client: TunerClient, suggestions: int) -> None:
        self.suggestions = suggestions
        self.faults = Faults("Triton tunes by itself where it must", client.strict)
        self.server_is_too_old = False
        self._client = client
        self._warned_of_device = False

    def choose(self, call: Call, disk_check: _disk.DiskCheck | None) -> bool:
        """Gives the tuner its config. False if the launch could not even be described."""
        choice = self.faults.guard(
            lambda: _Choice(self, self._client_for(call), call, disk_check), None
        )
        if choice is not None:
            choice.make()
        return choice is not None

    def look_up(self, ask: Callable[[], Answer], nothing: Answer) -> Answer:
        """Gives `nothing` if the server is away or the lookup fails."""

        def noting_age() -> Answer:
            try:
                return self._client.look_up(ask, nothing)
            except Unsupported:
                self.server_is_too_old = not self._client.strict
                raise

        return nothing if self.server_is_too_old else self.faults.guard(noting_age, nothing)

    def _client_for(self, call: Call) -> TunerClient:
        # It is strict so that an outage ends a whole question in `look_up`, and passes for no miss.
        return self._client.replace(
            device=self._client.device or self._device(call),
            code=self._client.code or _code.code_of(call),
            toolchain=self._client.toolchain or _machine.toolchain(call),
            strict=True,
        )

    def _device(self, call: Call) -> str:
        name = _machine.device_name(call)
        if name:
            return name
        architecture = _machine.architecture()
        if not self._warned_of_device:
            self._warned_of_device = True
            report(
                f'the GPU has no name, so its trials are stored under "{architecture}" with those '
                "of all such cards. Name it with device= or `tunedb run --device`"
            )
        return architecture


class _Choice:
    """The work for one launch. An error of the user's kernel passes through it unchanged."""

    def __init__(
        self, chooser: Chooser, client: TunerClient, call: Call, disk_check: _disk.DiskCheck | None
    ) -> None:
        self._chooser = chooser
        self._guard = chooser.faults.guard
        self._client = client
        self._call = call
        self._disk_check = disk_check
        key = _workload.tritons_workload(call)
        inputs = _workload.real_inputs(call)
        self._server = Server(client, call, key, inputs)
        self._timings: Timings = {}
        self._is_from_disk = False

        # The real inputs are left out, so that ranks with unequal lengths agree. Their pruning may
        # differ too, and a rank that has pruned the job's choice asks again with what it has left.
        # One whose inputs make that choice fail asks again with them.
        declared = by_text(call.tuner.configs, call.tuner.configs)
        whole = [key, sorted(declared)]
        pruned = [*whole, sorted(call.configs)]
        self._inputs = dumps(inputs)
        self._questions = [whole, pruned, [*pruned, self._inputs]]

    def make(self) -> None:
        call = self._call
        self._guard(self._server.note_use, None)
        winner = self._ask_job(self._client.job_choice)
        if winner is None:
            own = self._own_winner()
            winner = self._propose(own) or own
        call.finish(winner, self._timings)
        # What its disk cache holds, Triton would not have timed either.
        saved = 0 if self._is_from_disk else len(call.configs) - call.trials_run
        self._client.count(trials_run=call.trials_run, trials_saved=saved)

    def _propose(self, text: str) -> str | None:
        proposal = [text, self._timings.get(text, FAILED), self._inputs]
        return self._ask_job(lambda question: self._client.choose_for_job(question, proposal))

    def _ask_job(self, ask: Callable[[Any], Any]) -> str | None:
        for question in self._questions:
            choice = self._guard(functools.partial(ask, question), None)
            if choice is None:
                break
            text, timing, inputs = choice
            if text not in self._call.configs:
                continue
            if inputs == self._inputs or self._call.can_launch(text):
                self._timings.setdefault(text, timing)
                return str(text)
        return None

    def _own_winner(self) -> str:
        known = self._chooser.look_up(self._server.known, Known())
        allowed = [text for text in self._call.configs if text not in known.banned]
        if not allowed:
            report(f"every config of {self._call.name} is banned, so the first is launched")
            return next(iter(self._call.configs))

        self._timings = known.timings
        if fastest(self._timings) is None:
            self._timings.update(self._cached(known.banned))
        winner = self._tune(allowed)
        if self._disk_check is not None:
            disk_check = self._disk_check
            self._guard(lambda: _disk.write(self._call, disk_check, self._timings), None)
        # If none works, Triton launches the first, which shows the user why.
        return winner or allowed[0]

    def _cached(self, banned: set[str]) -> Timings:
        """What a cache file has. Its inputs are unknown, so it is not stored under these."""
        disk_check = self._disk_check
        if disk_check is not None:
            on_disk: Timings = self._guard(lambda: _disk.read(self._call, disk_check), {})
            on_disk = {text: timing for text, timing in on_disk.items() if text not in banned}
            self._is_from_disk = fastest(on_disk) is not None
            if self._is_from_disk:
                return on_disk
        imported: Timings = self._chooser.look_up(lambda: self._server.imported(banned), {})
        winner = fastest(imported)
        return imported if winner is not None and self._call.can_launch(winner) else {}

    def _tune(self, allowed: list[str]) -> str | None:
        """Times what it must, and gives the winner, or None if no config works."""
        leader = fastest(self._timings)
        untried = [text for text in allowed if text not in self._timings]
        suggested = self._suggested(untried)
        if leader is not None:
            rivals = untried if suggested is None else suggested
            if not rivals:
                return leader
            # The stored time may be from a cooler or an idler GPU, so the leader is timed again.
            winner = self._race([leader, *rivals], is_whole=rivals == untried)
            return winner or fastest(self._timings)

        failed_before = list(self._timings)
        winner = self._race(suggested or [], is_whole=False)
        winner = winner or self._race([text for text in untried if text not in self._timings])
        # A failure may have been the machine's fault, and the launch has nothing else to try.
        return winner or self._race(failed_before)

    def _suggested(self, untried: list[str]) -> list[str] | None:
        """The suggestions that are left of the user's number, or None to time all of `untried`."""
        count = self._chooser.suggestions - len(self._timings)
        if not self._chooser.suggestions or count >= len(untried):
            return None
        if count <= 0:
            return []
        nothing: list[str] = []
        return self._chooser.look_up(lambda: self._server.suggested(count, untried), nothing)

    def _race(self, texts: list[str], is_whole: bool = True) -> str | None:
        """Times these configs, sends each trial, and gives the fastest."""
        # An export puts trials under their hash, where Triton would take them for a whole run.
        has_hash = texts and is_whole
        tritons_hash = self._guard(lambda: _disk.tritons_hash(self._call), "") if has_hash else ""
        timings = {}
        for text in texts:
            result, error = self._call.time(text)
            timings[text] = as_timing(result)
            self._submit(text, timings[text], error, tritons_hash)
        self._timings.update(timings)
        return fastest(timings)

    def _submit(self, text: str, timing: Timing, error: str, tritons_hash: str) -> None:
        # The records would wait in the spool for a server that never takes them.
        if not self._chooser.server_is_too_old:
            self._guard(lambda: self._server.submit(text, timing, error, tritons_hash), None)
