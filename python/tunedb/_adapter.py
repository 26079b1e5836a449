"""The one interface between a tuner's adapter and the rest of the package.

An adapter is the module or package `tunedb.<tuner>`, with a line in `_tuners.py`. It translates
between its tuner's objects and plain keys, configs and lines, and reaches the server only through
a `TunerClient`. Beside this module, it may import only the package's public names.

Every adapter promises the following, and `python/tests/adapter_suite.py` holds it to that:

- It sends each trial as it is measured, and a failed trial as a failure.
- It gives its tuner the winner that is stored for this device, and never a banned, stale or
  failing config in its place.
- It keeps codes and toolchains apart, and shows a winner's caveats.
- It can make its tuner skip what is stored, and measure suggestions first.
- It notes each workload that its program uses, for a suite that is being recorded.
- It never stops tuning because the server is away, unless the client is strict.

What only confirming and the fleet need is imported where it is used, so that a pod starts quickly.
"""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, Callable, Iterable, TypeVar, Union

from . import _evidence, _job, _wire
from ._client import Client
from ._client.settings import Options, Settings
from ._device import gpu_name
from ._errors import (
    Error,
    InvalidArgument,
    NotFound,
    PermissionDenied,
    Unavailable,
    Unsupported,
    report,
    warn,
)
from ._evidence import current_trials, is_failing, same_value_text
from ._faults import Faults
from ._json import dumps
from ._notices import Caveats, explain_miss
from ._run import tally, used
from ._run.used import is_recording
from ._turns import take_turns
from ._unusable import TunerError, tuner_errors, usable
from ._values import Best, Measured, Policy, Rank, Record
from ._wire import PlaceOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._client.confirming import Confirmed, Leaders
    from ._fleet_values import Job
    from ._learning_values import Suggestion

__all__ = [
    "Address",
    "Faults",
    "Options",
    "PlaceOptions",
    "Policy",
    "Rank",
    "TunerClient",
    "TunerError",
    "check_suggestions",
    "current_trials",
    "dumps",
    "explain_miss",
    "gpu_name",
    "is_failing",
    "is_recording",
    "report",
    "same_value_text",
    "take_turns",
    "tuner_errors",
    "usable",
    "warn",
]

Address = Union[str, Client, None]
"""What an adapter takes as its server: an address, a client, or None for the default address."""

Answer = TypeVar("Answer")

# The tuner may refuse suggestions or turn several into one config, so it gets more than it wants.
_SUGGESTIONS_PER_TRIAL = 4


def check_suggestions(suggestions: int) -> None:
    """For the `suggestions` of an adapter's `install`."""
    if not isinstance(suggestions, int) or suggestions < 0:
        raise InvalidArgument(f"suggestions must be a whole number from 0 up, not {suggestions!r}")


class TunerClient:
    """A client as one tuner's adapter sees it.

    Keys and configs are the tuner's own, as JSON values. Where a method takes a `target` or a
    `device`, None means the client's own. Where it takes a `variant`, None means any.

    Every read sees what this process has submitted. Unless its contract says otherwise, a read is
    a lookup: while the server is away it warns once and finds nothing, or raises `Unavailable` if
    the client is strict. A mistake in an argument always raises.
    """

    def __init__(self, tuner: str, address: Address, options: Options) -> None:
        """Takes an adapter's arguments. `options` override a given client's settings, in a copy."""
        settings: Settings = {**options, "tuner": tuner}
        # An adapter may hand this client to its user, but does not call it.
        if isinstance(address, Client):
            self.client = address.replace(**settings)
        else:
            self.client = Client(address, **settings)
        self._offered_modules: set[str] = set()
        self._may_offer_modules = True
        self._caveats = Caveats()
        self._known_bans: dict[str, list[Any]] = {}

    def replace(self, **options: Unpack[Options]) -> TunerClient:
        """A copy with other settings, such as a device that only the running tuner knows.

        An outage or a caveat gives one warning, however many of the copies meet it.
        """
        copy = TunerClient(self.client.tuner, self.client, options)
        copy.client._outages = self.client._outages
        copy._caveats = self._caveats
        return copy

    @property
    def device(self) -> str:
        """The label that the user gave, or an empty string."""
        return self.client.device

    @property
    def code(self) -> str:
        """The version of the kernel that the user named, or an empty string."""
        return self.client.code

    @property
    def toolchain(self) -> str:
        """The toolchain that the user named, or an empty string."""
        return self.client.toolchain

    @property
    def strict(self) -> bool:
        """Whether the user wants an error where the adapter would warn and go on."""
        return self.client.strict

    @property
    def unanswered_lookups(self) -> int:
        """How many lookups found nothing because the server was away. It only grows."""
        return self.client._unanswered_lookups

    @property
    def has_unsent_records(self) -> bool:
        """Whether this process has submitted records that the server may still lack."""
        return self.client._outbox.pending

    def submit(self, line: str, *, context: str = "", variant: str = "", error: str = "") -> None:
        """Stores one trial, given as a line of the format that has the tuner's name.

        Send the very text that the tuner would write, so that importing its file adds nothing.
        `context` is what the line needs beside it, and `error` the message of a failed trial.
        The client's toolchain replaces the line's own, since lookups ask for it.
        This returns once the record is in the spool. It never waits for the server.
        """
        self.client.submit_line(
            line,
            format=self.client.tuner,
            context=context,
            variant=variant,
            error=error,
            replace_toolchain=True,
        )

    def submit_fields(
        self, key: Any, config: Any, seconds: float | None, *, error: str = ""
    ) -> None:
        """Like `submit`, for a tuner that writes no lines. With no `seconds` the trial failed."""
        self.client.submit(key, config, seconds, error=error or None)

    def submit_repeat(
        self,
        place: Job | Leaders,
        record: Record,
        costs: list[float],
        *,
        line: str,
        context: str,
        error: str = "",
    ) -> None:
        """Like `submit`, for a new trial of a stored record's config. `line` must have `costs`.

        It is never a duplicate, even if the tuner's lines have no timestamps.
        """
        from ._client import confirming

        repeat = confirming.repeat_line(place, record, costs, line)
        self.client.submit_line(
            repeat, format="tunedb", context=context, device=place.device, error=error
        )

    def confirm(
        self,
        time_again: Callable[[Leaders, list[Record]], tuple[int, int]],
        rounds: int,
        options: PlaceOptions,
        takes_variant: Callable[[str], bool],
    ) -> list[Confirmed]:
        """Has `time_again` take the turns of each chosen place. It raises if the server is away."""
        from ._client import confirming

        return confirming.confirm_places(self.client, time_again, rounds, options, takes_variant)

    def join_job(self) -> None:
        """Makes this process a rank of its job. Call it as early as the adapter can."""
        _job.join()

    def job_choice(self, question: Any) -> Any:
        """What a rank of this job has chosen for this device, code and toolchain, or None.

        `question` is any JSON value that all ranks would give. This never asks the server.
        """
        return _job.join().chosen(self._job_question(question))

    def choose_for_job(self, question: Any, proposal: Any) -> Any:
        """Proposes a JSON value, and gives the job's choice: the first that any rank proposed.

        The tuner must use what this gives. It never changes, and no rank waits for another.
        """
        return _job.join().choose(self._job_question(question), proposal)

    def count(self, *, trials_run: int, trials_saved: int) -> None:
        """Notes one choice for the summary of `tunedb run`. It is a hit if no trial was run."""
        tally.add(trials_run, trials_saved)

    def note_use(
        self,
        key: Any,
        *,
        target: Any = None,
        variant: str | None = None,
        count: int = 1,
        name: str = "",
    ) -> None:
        """Puts a workload in the suites that are being recorded, if any. It never asks the server.

        Call it whenever the program needs a config, whether one is stored or not. `count` is how
        often one run calls the kernel; of several, the largest stands. `name` is for people.
        """
        if not is_recording():
            return
        used.add(
            workload=_wire.workload_ref(key, self.client.tuner, variant),
            count=count,
            target=_wire.target_text(self._target(target)),
            code=self.code,
            workload_name=name,
        )

    def best(
        self,
        key: Any,
        *,
        target: Any = None,
        variant: str | None = None,
        policy: Policy = "own",
        rank: Rank = "lowest",
        at: int | None = None,
        include_original: bool = False,
    ) -> Best:
        """The winner on this device, or why there is none. A lookup.

        The server counts a miss, so that a worker can tune it. So call this when a config is about
        to be used, not to explore. `at` is a revision from `latest_revision` or an earlier answer.
        A hit's caveats are shown to the user here.
        """
        # An adapter may try several keys for one kernel, so it calls `note_use` itself.
        with used.paused():
            best = self.client.best(
                key,
                target=self._target(target),
                variant=variant,
                policy=policy,
                rank=rank,
                at=at,
                include_original=include_original,
            )
        self._caveats.show(best)
        return best

    def banned(self, key: Any, variant: str | None = None) -> list[Any]:
        """The workload's banned configs. A lookup, which during an outage gives its last answer."""

        def ask() -> list[Any]:
            try:
                bans = list(self.client.bans())
            except Unsupported:
                return []
            if not bans:
                return []
            stored_key, name = self._key_and_name(key, variant)
            tuner = self.client.tuner
            return [
                ban.config
                for ban in bans
                if _evidence.covers(ban, tuner, stored_key, variant, name)
            ]

        question = dumps([key, variant])
        self._known_bans[question] = self.look_up(ask, self._known_bans.get(question, []))
        return self._known_bans[question]

    def server_keeps_code(self) -> bool:
        """False if the server is too old to tell codes apart. A lookup, true during an outage."""
        return self.look_up(lambda: "code" in self.client.info().capabilities, True)

    def measured(
        self, key: Any, configs: Iterable[Any], *, target: Any = None, variant: str | None = None
    ) -> list[Measured]:
        """What any worker has measured of each config on this device, in order. A lookup."""
        return self.client.measured(key, configs, target=self._target(target), variant=variant)

    def suggest(
        self,
        key: Any,
        count: int,
        *,
        target: Any = None,
        variant: str | None = None,
        module: str = "",
        already_seen: int = 0,
    ) -> list[Suggestion]:
        """Configs from other devices and shapes, the most promising first. A lookup.

        It gives several times `count` if it can, and the adapter takes the first `count` that its
        tuner accepts. `already_seen` asks for that many more. `module` is the workload's code, for
        a key that does not name its operator.
        """
        top = _SUGGESTIONS_PER_TRIAL * max(count, 1) + already_seen
        return self.client.suggest(
            key, top, target=self._target(target), variant=variant, context=module
        )

    def records(
        self,
        key: Any,
        *,
        target: Any = None,
        device: str | None = None,
        variant: str | None = None,
        code: str | None = None,
        top: int = 0,
        limit: int | None = None,
    ) -> list[Record]:
        """One workload's records on exactly this target and device, with `original`. A lookup.

        They are the first `limit` in stored order, failures included; or the `top` fastest.
        They are of the client's code and toolchain, where it names them; `code` replaces the first.
        A `key` of None means all workloads.
        """

        def ask() -> list[Record]:
            # An old server stores lines without the client's toolchain.
            has_toolchain = self.toolchain and self.server_keeps_code()
            records = self.client.records(
                workload=key,
                variant=variant,
                tuner=self.client.tuner,
                target=self._target(target),
                device=self.device if device is None else device,
                exact=True,
                toolchain=self.toolchain if has_toolchain else "",
                code=self.code if code is None else code,
                top=top,
                include_original=True,
            )
            return list(itertools.islice(records, limit))

        return self.look_up(ask, [])

    def family_records(
        self, name: str, target: Any, *, any_device: bool, limit: int
    ) -> tuple[list[Record], dict[str, Any]]:
        """The records of the operator `name` at any shape, and their keys by workload id. A lookup.

        They are the first `limit` of exactly this target and device. With `any_device`, they are of
        every device, and of every target that has the options of `target`.
        """
        conditions: _wire.Filter = {"tuner": self.client.tuner, "name": name, "target": target}
        if not any_device:
            conditions.update({"device": self.device, "exact": True})

        def ask() -> tuple[list[Record], dict[str, Any]]:
            # The server matches any part of a name, so it may give other operators too.
            workloads = self.client.workloads(tuner=self.client.tuner, name=name)
            keys: dict[str, Any] = {
                workload.id: workload.key for workload in workloads if workload.name == name
            }
            records = self.client.records(**conditions)
            in_family = (record for record in records if record.workload_id in keys)
            return list(itertools.islice(in_family, limit)), keys

        nothing: tuple[list[Record], dict[str, Any]] = ([], {})
        return self.look_up(ask, nothing)

    def keys(self, variant: str) -> list[Any]:
        """The keys of the tuner's workloads that have records on this device. A lookup."""

        def ask() -> list[Any]:
            workloads = self.client.workloads(tuner=self.client.tuner, device=self.device)
            return [workload.key for workload in workloads if workload.variant == variant]

        return self.look_up(ask, [])

    def has_records(self, key: Any, variant: str | None = None) -> bool:
        """Whether the workload has records on any device. A lookup, which counts no miss."""

        def ask() -> bool:
            try:
                return self.client.workload(key, variant=variant).records > 0
            except NotFound:
                return False

        return self.look_up(ask, False)

    def latest_revision(self) -> int | None:
        """A revision to give `best`, so that several answers agree. A lookup.

        It is None if the server is away, or if the user has pinned the client already.
        """
        if self.client.at is not None:
            return None
        return self.look_up(lambda: self.client.info().revision, None)

    def context(self, context_id: str) -> str:
        """The text behind a record's or a job's `context_id`.

        This is not a lookup: it raises if the server is away. Use it inside `look_up`.
        """
        return self.client.context(context_id)

    def look_up(self, ask: Callable[[], Answer], nothing: Answer) -> Answer:
        """Runs `ask` as one lookup. If the server is away at any point, it gives `nothing`."""
        return self.client._look_up(ask, lambda _: nothing)

    def offer_module(self, key: str, variant: str, module: str) -> None:
        """Gives the server a missed workload's code, so that a worker can tune it.

        A tuner needs this if its key is only a hash. The module is uploaded once, and only if the
        server lacks it. This never raises, since no compile should fail for its sake.
        """
        if not self._may_offer_modules or key in self._offered_modules:
            return
        from .v1 import fleet_service_pb2

        workload = _wire.workload_ref(key, self.client.tuner, variant)
        request = fleet_service_pb2.OfferModuleRequest(workload=workload)
        try:
            if self.client._call(request, fleet_service_pb2.OfferModuleResponse).needed:
                request.module = module
                self.client._call(request, fleet_service_pb2.OfferModuleResponse)
        except Unavailable:
            return
        except Error as error:
            if isinstance(error, PermissionDenied) or error.code == "UNIMPLEMENTED":
                # A token that only reads, or a server without the fleet, refuses every module.
                self._may_offer_modules = False
            else:
                report(
                    "the module of a missed workload was not uploaded, "
                    f"so no job can tune it: {error}"
                )
        self._offered_modules.add(key)

    def _job_question(self, question: Any) -> list[Any]:
        return [self.client.tuner, self.device, self.code, self.toolchain, question]

    def _target(self, target: Any) -> Any:
        return self.client.target if target is None else target

    def _key_and_name(self, key: Any, variant: str | None) -> tuple[Any, str]:
        """The workload's key as the server spells it, and its name."""
        try:
            workload = self.client.workload(key, variant=variant)
        except NotFound:
            # The server would name a new workload after the start of its key.
            return key, str(key[0] if isinstance(key, (list, tuple)) else key)
        return workload.key, workload.name
