"""The client's methods for what the server learns: suggestions, profiles and training sets."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, Iterable, Iterator, Literal

from .. import _dataset, _enums, _wire
from .._dataset import Dataset, DatasetGroup
from .._errors import InvalidArgument
from .._learning_values import DimensionProfile, KnobProfile, Profile, Suggestion, Suggestions
from .._wire import Filter
from ..v1 import learning_service_pb2 as pb
from .lookups import LookupOptions, lookup_fields

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from . import Client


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


def suggest(
    client: Client,
    workload: Any,
    top: int = 10,
    *,
    family: str = "",
    context: str = "",
    at: int | str | None = None,
    **options: Unpack[LookupOptions],
) -> Suggestions:
    """Configs worth measuring, from other devices, shapes and code. Submit results and ask again.

    The workload need not be stored. If its key does not name its operator, give the `family` of a
    stored workload, or the workload's module as `context`.
    """
    _wire.check_keywords(options, LookupOptions)
    if top < 1:
        raise InvalidArgument(f"top: {top} is not above 0")
    request = pb.SuggestConfigsRequest(
        top=top,
        family=family,
        context=context,
        at=client._read_at(at),
        **lookup_fields(client, workload, options),
    )

    def ask() -> Suggestions:
        reply = client._call(request, pb.SuggestConfigsResponse)
        return Suggestions(map(_suggestion, reply.suggestions), reply.reason, reply.revision)

    return client._look_up(ask, lambda reason: Suggestions(reason=reason), at)


def profile(
    client: Client,
    *,
    within: float | None = 0.05,
    disabled: Iterable[str] = (),
    at: int | str | None = None,
    **conditions: Unpack[Filter],
) -> list[Profile]:
    """For each operator, which knobs and dimensions stay the same among its fastest records.

    It watches the records `within` a fraction of the best, or with `within=None` all of them.
    The knobs and dimensions in `disabled` are not watched.
    """
    request = pb.GetProfileRequest(
        filter=_wire.record_filter(conditions, client.tuner),
        within=within,
        every_record=within is None,
        disabled=[disabled] if isinstance(disabled, str) else disabled,
        at=client._read_at(at),
    )
    reply = client._call(request, pb.GetProfileResponse)
    return [_profile(operator) for operator in reply.operators]


def dataset(client: Client, **options: Unpack[DatasetOptions]) -> Dataset:
    """The chosen records as training rows, all in memory. Raises NotFound if there are none.

    `order` is "stored", "shuffled" or "random", by `seed`; `rows` defaults to one pass. Instead of
    those two, `steps` may mix orders, as in [("shuffle", 7), ("next", 100)]. `sparse` gives a SciPy
    CSR matrix, and `dtype` is "f32" (the default) or "f64". The other keywords mean what they do in
    `StreamDatasetRequest`.
    """
    batches = list(client.dataset_batches(**options))
    if not batches:
        raise InvalidArgument("steps: give no rows")
    return Dataset.concatenate(batches)


def dataset_batches(client: Client, **options: Unpack[DatasetOptions]) -> Iterator[Dataset]:
    """`dataset` in batches of about 1 MiB, each fetched when needed. It has no default timeout."""
    _wire.check_keywords(options, DatasetOptions)
    conditions: Any = {
        name: value for name, value in options.items() if name in Filter.__annotations__
    }
    request = pb.StreamDatasetRequest(
        filter=_wire.record_filter(conditions, client.tuner),
        at=client._read_at(options.get("at")),
        order=_enums.number(pb.RowOrder, "order", options.get("order", "stored")),
        seed=options.get("seed", 0),
        rows=options.get("rows", 0),
        steps=[pb.OrderStep(**{step: number}) for step, number in options.get("steps", ())],
        sparse=options.get("sparse", False),
        dtype=_enums.choose("dtype", options.get("dtype", "f32"), _dataset.FLOAT_TYPES),
        balance_groups=options.get("balance_groups", False),
    )
    if "label" in options:
        request.label = _enums.number(pb.Label, "label", options["label"])
    return _batches(client._download(request, pb.StreamDatasetResponse, options.get("timeout")))


def _batches(parts: Iterator[pb.StreamDatasetResponse]) -> Iterator[Dataset]:
    """The stream is a header, then the groups, then the rows."""
    header = next(parts).header
    groups: list[DatasetGroup] = []
    for part in parts:
        for group in part.groups.groups:
            groups.append(_wire.to_dataclass(DatasetGroup, group, key=json.loads(group.key_json)))
        if part.HasField("rows"):
            yield _dataset.batch(header, groups, part.rows)


def _suggestion(message: pb.Suggestion) -> Suggestion:
    config = json.loads(message.config_json)
    record = _wire.record(message.record)
    return _wire.to_dataclass(Suggestion, message, config=config, record=record)


def _knob(message: pb.KnobProfile) -> KnobProfile:
    return _wire.to_dataclass(KnobProfile, message, value=json.loads(message.value_json or "null"))


def _profile(message: pb.OperatorProfile) -> Profile:
    dimensions = [dimension for tensor in message.tensors for dimension in tensor.dimensions]
    return _wire.to_dataclass(
        Profile,
        message,
        knobs=[_knob(knob) for knob in message.knobs],
        tensors=_wire.tensors(profiled.tensor for profiled in message.tensors),
        dimensions=[_wire.to_dataclass(DimensionProfile, dimension) for dimension in dimensions],
    )
