"""What the server learns from its records: suggestions, profiles and training sets."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, Iterable, Iterator, Literal

from .. import _dataset, _wire
from .._dataset import Dataset, DatasetGroup
from .._errors import InvalidArgument
from .._learnt import DimensionProfile, KnobProfile, Profile, Suggestion, Suggestions
from .._wire import Filter
from ..v1 import learning_service_pb2 as pb
from .lookups import Lookups, Place

if TYPE_CHECKING:
    from typing_extensions import Unpack

_ORDERS = {"stored": pb.ROW_ORDER_STORED, "shuffled": pb.ROW_ORDER_SHUFFLED, "random": pb.ROW_ORDER_RANDOM}


class DatasetOptions(Filter, total=False):
    """The keywords of `Client.dataset`, beside those that choose records."""

    order: Literal["stored", "shuffled", "random"]
    seed: int
    rows: int
    steps: Iterable[tuple[Literal["next", "random", "shuffle"], int]]
    sparse: bool
    dtype: Literal["f32", "f64"]
    label: Literal["throughput", "relative"]
    balance_groups: bool
    at: int | str | None
    timeout: float | None


class Learning(Lookups):
    def suggest(
        self,
        workload: Any,
        top: int = 10,
        *,
        family: str = "",
        context: str = "",
        at: int | str | None = None,
        **place: Unpack[Place],
    ) -> Suggestions:
        """Configs worth measuring here, from other devices and other shapes. Submit the results and ask again.

        The workload need not be stored. If its key does not name its operator, give the `family` of a stored one,
        or for MetaSchedule the module's line of a workload file as `context`.
        """
        _wire.check_keywords(place, Place)
        if top < 1:
            raise InvalidArgument(f"top: {top} is not above 0")
        where = self._place(workload, place)
        request = pb.SuggestConfigsRequest(top=top, family=family, context=context, at=self._at(at), **where)

        def ask() -> Suggestions:
            reply = self._call(request, pb.SuggestConfigsResponse)
            return Suggestions(map(_suggestion, reply.suggestions), reply.reason, reply.revision)

        return self._look_up(ask, lambda why: Suggestions(reason=why))

    def profile(
        self,
        *,
        within: float | None = 0.05,
        disabled: Iterable[str] = (),
        at: int | str | None = None,
        **chosen: Unpack[Filter],
    ) -> list[Profile]:
        """For each operator, which knobs and dimensions stay the same among records `within` a fraction of the best.

        `within=None` watches every chosen record. The knobs and dimensions in `disabled` are not watched.
        """
        request = pb.GetProfileRequest(
            filter=_wire.record_filter(chosen, self.tuner),
            within=within,
            every_record=within is None,
            disabled=[disabled] if isinstance(disabled, str) else disabled,
            at=self._at(at),
        )
        return [_profile(operator) for operator in self._call(request, pb.GetProfileResponse).operators]

    def dataset(self, **options: Unpack[DatasetOptions]) -> Dataset:
        """The chosen records as training rows, all in memory. Raises NotFound if there are none.

        `order` is "stored", "shuffled" or "random", by `seed`; `rows` defaults to one pass. In their place `steps`
        may mix them, as in [("shuffle", 7), ("next", 100)]. `sparse` gives a SciPy CSR matrix, and `dtype` is
        "f32" (the default) or "f64". The other keywords mean what they do in `StreamDatasetRequest`.
        """
        batches = list(self.dataset_batches(**options))
        if not batches:
            raise InvalidArgument("steps: give no rows")
        return Dataset.concatenate(batches)

    def dataset_batches(self, **options: Unpack[DatasetOptions]) -> Iterator[Dataset]:
        """`dataset` in batches of about 1 MiB, each fetched when it is needed. By default it may take any time."""
        _wire.check_keywords(options, DatasetOptions)
        chosen: Any = {name: value for name, value in options.items() if name in Filter.__annotations__}
        request = pb.StreamDatasetRequest(
            filter=_wire.record_filter(chosen, self.tuner),
            at=self._at(options.get("at")),
            order=_choose("order", options.get("order", "stored"), _ORDERS),
            seed=options.get("seed", 0),
            rows=options.get("rows", 0),
            steps=[pb.OrderStep(**{step: number}) for step, number in options.get("steps", ())],
            sparse=options.get("sparse", False),
            dtype=_choose("dtype", options.get("dtype", "f32"), _dataset.FLOATS),
            label=_wire.enum_number(pb.Label, "label", options["label"])
            if "label" in options
            else pb.LABEL_UNSPECIFIED,
            balance_groups=options.get("balance_groups", False),
        )
        self._outbox.settle(self.timeout)
        return _batches(self._connection.download(request, pb.StreamDatasetResponse, options.get("timeout")))


def _choose(field: str, word: str, choices: dict[str, Any]) -> Any:
    if word not in choices:
        raise InvalidArgument(f"{field}: {word!r} is not one of {', '.join(choices)}")
    return choices[word]


def _batches(parts: Iterator[pb.StreamDatasetResponse]) -> Iterator[Dataset]:
    header = next(parts).header
    groups: list[DatasetGroup] = []
    for part in parts:
        groups += (_wire.plain(DatasetGroup, group, key=json.loads(group.key_json)) for group in part.groups.groups)
        if part.HasField("rows"):
            yield _dataset.batch(header, groups, part.rows)


def _suggestion(message: pb.Suggestion) -> Suggestion:
    return _wire.plain(Suggestion, message, config=json.loads(message.config_json), record=_wire.record(message.record))


def _state(message: pb.KnobProfile | pb.DimensionProfile) -> str:
    return pb.ProfileState.Name(message.state).rsplit("_", 1)[1].lower()


def _profile(message: pb.OperatorProfile) -> Profile:
    knobs = [
        _wire.plain(KnobProfile, knob, state=_state(knob), value=json.loads(knob.value_json or "null"))
        for knob in message.knobs
    ]
    dimensions = [dimension for tensor in message.tensors for dimension in tensor.dimensions]
    return _wire.plain(
        Profile,
        message,
        knobs=knobs,
        tensors=_wire.tensors(tensor.tensor for tensor in message.tensors),
        dimensions=[_wire.plain(DimensionProfile, dimension, state=_state(dimension)) for dimension in dimensions],
    )
