"""Converts between plain values and the API's messages."""

from __future__ import annotations

import dataclasses
import json
from typing import Any, Iterable, Mapping, TypedDict, TypeVar

from . import _json
from ._errors import InvalidArgument
from ._values import Best, Choice, Coverage, Record, Status, Tensor, Workload, WorkloadId
from .v1 import best_pb2, catalog_service_pb2, record_pb2

Value = TypeVar("Value")


class Filter(TypedDict, total=False):
    """Chooses records; every keyword that is given must hold. The meanings are those of `RecordFilter`."""

    workload: Any
    variant: str | None
    tuner: str
    name: str
    target: Any
    device: str
    unnamed: bool
    exact: bool
    toolchain: str
    source: str
    worker: str
    token_id: str
    ids: Iterable[str]
    status: Status
    since: float
    until: float


def check_keywords(given: Iterable[str], allowed: type) -> None:
    """Python does not hold `**keywords` to their TypedDict, and a misspelt one must not pass unseen."""
    for name in given:
        if name not in allowed.__annotations__:
            raise TypeError(f"unexpected keyword {name!r}; the choices are {', '.join(allowed.__annotations__)}")


def target_text(target: Any) -> str:
    """A target given as text, a dict or TVM's own object."""
    if target is None:
        return ""
    return _json.dumps(dict(target)) if isinstance(target, Mapping) else str(target)


def enum_number(enum: Any, field: str, word: str) -> Any:
    prefix = f"{enum.DESCRIPTOR.name.upper()}_"
    numbers: dict[str, int] = {name[len(prefix) :].lower(): number for name, number in enum.items() if number}
    if word not in numbers:
        raise InvalidArgument(f"{field}: {word!r} is not one of {', '.join(numbers)}")
    return numbers[word]


def workload_ref(workload: Any, tuner: str, variant: str | None = None) -> record_pb2.WorkloadRef:
    if isinstance(workload, Workload):
        workload = workload.id
    if isinstance(workload, WorkloadId):
        return record_pb2.WorkloadRef(id=str(workload))
    return record_pb2.WorkloadRef(key_json=_json.dumps(workload), tuner=tuner, variant=variant)


def record_filter(chosen: Filter, default_tuner: str) -> record_pb2.RecordFilter:
    check_keywords(chosen, Filter)
    fields: dict[str, Any] = {name: value for name, value in chosen.items() if value is not None}
    if "workload" in fields:
        tuner = fields.get("tuner", default_tuner)
        fields["workload"] = workload_ref(fields["workload"], tuner, fields.pop("variant", None))
    if "variant" in fields:
        raise InvalidArgument("variant: needs a workload")
    if "target" in fields:
        fields["target"] = target_text(fields["target"])
    if "status" in fields:
        fields["status"] = enum_number(record_pb2.Status, "status", fields["status"])
    if "ids" in fields:
        fields["ids"] = [fields["ids"]] if isinstance(fields["ids"], str) else list(fields["ids"])
        if not fields["ids"]:
            # On the wire an empty list is no condition at all, and would widen a retraction.
            raise InvalidArgument("ids: is empty")
    return record_pb2.RecordFilter(**fields)


def plain(kind: type[Value], message: Any, **given: Any) -> Value:
    """Builds the dataclass `kind` from the fields of `message` that have the same names, and from `given`."""
    described: Any = kind
    for field in dataclasses.fields(described):
        if field.name not in given:
            given[field.name] = _field(message, field.name)
    return kind(**given)


def _field(message: Any, name: str) -> Any:
    value, descriptor = getattr(message, name), message.DESCRIPTOR.fields_by_name[name]
    if descriptor.containing_oneof and not message.HasField(name):
        return None
    if descriptor.enum_type:
        # A newer server may send a number that this client has no word for.
        known = descriptor.enum_type.values_by_number.get(value)
        return "" if not value else known.name.split("_", 1)[1].lower() if known else "unknown"
    if name == "workload_id":
        return WorkloadId(value)
    if isinstance(value, (str, bytes, int, float)):
        return value
    return dict(value) if hasattr(value, "keys") else list(value)


def record(message: record_pb2.Record) -> Record:
    return plain(Record, message, config=json.loads(message.config_json))


def tensors(messages: Iterable[Any]) -> list[Tensor]:
    return [plain(Tensor, message, descriptor=descriptor(message)) for message in messages]


def descriptor(holder: Any) -> bytes:
    return bytes(holder.tensor_descriptor.SerializeToString(deterministic=True))


def best(message: best_pb2.GetBestResponse) -> Best:
    return plain(
        Best,
        message,
        record=record(message.record) if message.found else None,
        choices=[plain(Choice, choice) for choice in message.choices],
        tensors=tensors(message.tensors),
    )


def workload(message: catalog_service_pb2.Workload, coverage: Iterable[Any] = ()) -> Workload:
    return plain(
        Workload,
        message,
        id=WorkloadId(message.id),
        key=json.loads(message.key_json),
        tensors=tensors(message.tensors),
        coverage=[plain(Coverage, place) for place in coverage],
    )
