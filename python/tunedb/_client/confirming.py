"""The client's methods that confirm winners, by timing each place's leading configs again.

Their keywords are those of a filter, and choose places. The tuner, target, device and code default
to the client's own. `toolchain` is not a condition, but what the configs are timed under.
"""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Callable, Iterator, cast

from .. import _json, _wire
from .._errors import InvalidArgument, warn
from .._fleet_values import Job, Need
from .._turns import FEWEST_ROUNDS, Costs, in_turns, take_turns
from .._values import Best, Record, Workload, WorkloadId
from .._wire import PlaceOptions
from ..v1 import fleet_service_pb2, leaders_pb2, learning_service_pb2, record_pb2
from .fleet_jobs import JobNeeds, job_of, need_fields, terms_of
from .submitting import DEFAULT_TUNER

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import Client

_DEFAULT_TOP = 8


@dataclass(frozen=True)
class Leaders(Need):
    """The leading configs of one place, which are to be timed under `toolchain`.

    `records` has one record of each. `caveats` are those of "unconfirmed" and "old_toolchain" that
    its winners have.
    """

    code: str
    records: list[Record]
    caveats: list[str]


@dataclass(frozen=True)
class Confirmed:
    """How many turns of a place were timed and failed, and its winner under rank `stable`."""

    leaders: Leaders
    timed: int
    failed: int
    best: Best


class ConfirmJobOptions(PlaceOptions, JobNeeds, total=False):
    """The keywords of `Client.create_confirm_jobs`."""


def leaders(client: Client, **options: Unpack[PlaceOptions]) -> Iterator[Leaders]:
    """Each chosen place with its leading configs: its winners, and then the lowest medians.

    None is banned or failing. They are always read at the latest revision, and count no miss.
    """
    places = _places(client, _request(client, options))
    return (_leaders_of(client, place) for place in places)


def confirm(
    client: Client,
    measure: Callable[[Any, Any], Costs],
    *,
    rounds: int = FEWEST_ROUNDS,
    **options: Unpack[PlaceOptions],
) -> list[Confirmed]:
    """Times the leading configs again on this machine, `rounds` times each. It needs no fleet.

    `measure(key, config)` gives the seconds of one run, or of each repeat. If it raises, that trial
    is stored as a failure; but if all of a place's configs fail, this raises and stores none.
    Only the places of this client's tuner and device are timed.
    """

    def time_again(place: Leaders, turns: list[Record]) -> tuple[int, int]:
        def store(record: Record, costs: Costs | None, error: str) -> None:
            client.submit(
                record.workload_id,
                record.config,
                costs,
                error=error,
                tuner=place.tuner,
                target=place.target,
                device=place.device,
                toolchain=place.toolchain,
                code=place.code,
            )

        return take_turns(turns, lambda record: measure(place.key, record.config), store)

    if not isinstance(options.get("workload"), (Workload, WorkloadId)):
        options.setdefault("tuner", client.tuner or DEFAULT_TUNER)
    return confirm_places(client, time_again, rounds, options)


def confirm_places(
    client: Client,
    time_again: Callable[[Leaders, list[Record]], tuple[int, int]],
    rounds: int,
    options: PlaceOptions,
    takes_variant: Callable[[str], bool] = lambda _: True,
) -> list[Confirmed]:
    """Has `time_again` take the turns of each chosen place of the client's own device."""
    if rounds < FEWEST_ROUNDS:
        raise InvalidArgument(f"rounds: is {rounds}, but rank stable needs {FEWEST_ROUNDS} timings")
    request = _request(client, options)
    # Times from this machine must not go to other devices, as they would with no condition on it.
    if request.filter.target:
        request.filter.exact = True
    elif not request.filter.device:
        request.filter.unnamed = True

    confirmed = []
    for listed in _places(client, request):
        if not takes_variant(listed.need.variant):
            continue
        # The places before it took time, in which a config may have been banned.
        place = _leaders_now(client, listed.need, request.top)
        if place:
            timed, failed = time_again(place, in_turns(place.records, rounds))
            client.flush()
            confirmed.append(Confirmed(place, timed, failed, _stable_winner(client, place)))
    if not confirmed and not request.doubtful:
        device = request.filter.device or "no named device"
        warn(f"nothing was confirmed: the keywords choose no winner on {device}")
    return confirmed


def create_confirm_jobs(
    client: Client, *, rounds: int = FEWEST_ROUNDS, **options: Unpack[ConfirmJobOptions]
) -> list[Job]:
    """Queues a confirm job for each chosen place, or gives the one that is queued or running.

    It warns of places that it passes over. One that names no device needs `unnamed=True`.
    """
    _wire.check_keywords(options, ConfirmJobOptions)
    given: dict[str, Any] = dict(options)
    needs: Any = {name: given.pop(name) for name in JobNeeds.__annotations__ if name in given}
    request = fleet_service_pb2.CreateConfirmJobsRequest(
        places=_request(client, cast(PlaceOptions, given)), rounds=rounds, terms=terms_of(needs)
    )
    replies = []
    while True:
        reply = client._call(request, fleet_service_pb2.CreateConfirmJobsResponse)
        replies.append(reply)
        request.places.page_token = reply.next_page_token
        if not reply.next_page_token:
            break
    if skipped := sum(reply.unnamed + reply.incomplete for reply in replies):
        warn(f"{skipped} places got no confirm job, since they have no device, module or target")
    return [job_of(message) for reply in replies for message in reply.jobs]


def to_time_again(client: Client, job: Job) -> list[Record]:
    """What a confirm job is to time, in order: each leading config's record, once in each round.

    It is empty if the job's place has no winner any more.
    """
    if job.kind != "confirm":
        raise InvalidArgument(f"job: job {job.id} tunes, and so times nothing again")
    place = _leaders_now(client, job, job.top)
    return in_turns(place.records, job.rounds) if place else []


def repeat_line(place: Job | Leaders, record: Record, costs: list[float], original: str) -> str:
    """A new trial of a record's config in tunedb's own format, which adds a time to `original`."""
    return _json.dumps(
        {
            "tunedb": 1,
            "tuner": place.tuner,
            "key": place.key,
            "variant": place.variant,
            "name": place.workload_name,
            "target": record.target,
            "toolchain": place.toolchain,
            "code": place.code,
            "config": record.config,
            "costs": costs,
            "timestamp": time.time(),
            "format": record.format,
            "context": record.context_id,
            "original": original,
        }
    )


def _request(client: Client, options: PlaceOptions) -> leaders_pb2.ListLeadersRequest:
    _wire.check_keywords(options, PlaceOptions)
    own = ("tuner", "target", "device", "toolchain", "code")
    conditions = {**{name: getattr(client, name) for name in own}, **options}
    if conditions.get("unnamed"):
        conditions["device"] = options.get("device")
    top = conditions.pop("top", _DEFAULT_TOP)
    if top < 1:
        raise InvalidArgument(f"top: {top} is below 1")
    request = leaders_pb2.ListLeadersRequest(
        top=top, doubtful=conditions.pop("doubtful", False), toolchain=conditions.pop("toolchain")
    )
    request.filter.CopyFrom(_wire.record_filter(cast(_wire.Filter, conditions), client.tuner))
    return request


def _places(
    client: Client, request: leaders_pb2.ListLeadersRequest
) -> Iterator[learning_service_pb2.Leaders]:
    pages = client._pages(request, learning_service_pb2.ListLeadersResponse)
    return (place for page in pages for place in page.places)


def _leaders_now(client: Client, wanted: Job | fleet_service_pb2.Need, top: int) -> Leaders | None:
    """The leaders of exactly one place, or None if it has no winner any more."""
    exactly = record_pb2.RecordFilter(
        workload=record_pb2.WorkloadRef(id=wanted.workload_id),
        target=wanted.target,
        device=wanted.device,
        code=wanted.code,
        exact=True,
    )
    request = leaders_pb2.ListLeadersRequest(filter=exactly, top=top, toolchain=wanted.toolchain)
    # An empty code is no condition, and a tag may stand for several targets.
    places = [place for place in _places(client, request) if place.need.code == wanted.code]
    places.sort(key=lambda place: place.need.target != wanted.target)
    return _leaders_of(client, places[0]) if places else None


def _leaders_of(client: Client, place: learning_service_pb2.Leaders) -> Leaders:
    # A pinned client would lack the newer records.
    stored = client.records(ids=place.record_ids, include_original=True, at="")
    by_id = {record.id: record for record in stored}
    records = [by_id[id] for id in place.record_ids if id in by_id]
    return _wire.to_dataclass(Leaders, place, records=records, **need_fields(place.need))


def _stable_winner(client: Client, place: Leaders) -> Best:
    return client.best(
        place.workload_id,
        target=place.target,
        device=place.device,
        toolchain=place.toolchain,
        code=place.code,
        rank="stable",
        at="",
    )
