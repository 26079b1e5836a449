"""Converts between plain values and the API's messages."""

from __future__ import annotations

import dataclasses
import json
import os
from typing import Any, Iterable, Mapping, TypedDict, TypeVar

from . import _enums, _json
from ._errors import InvalidArgument
from ._values import Best, Choice, Coverage, Record, Status, Tensor, Workload, WorkloadId
from .v1 import best_pb2, catalog_service_pb2, record_pb2

Value = TypeVar("Value")


class Filter(TypedDict, total=False):
    """Chooses records. Every keyword that is given must hold, as in the API's `RecordFilter`."""

    workload: Any
    variant: str | None
    suite: str
    tuner: str
    name: str
    target: Any
    device: str
    unnamed: bool
    exact: bool
    toolchain: str
    code: str
    source: str
    worker: str
    token_id: str
    ids: Iterable[str]
    status: Status
    since: float
    until: float


class PlaceOptions(Filter, total=False):
    """The keywords that choose places and their configs."""

    top: int
    """The most configs of each place. Default: 8."""
    doubtful: bool
    """Only places whose winner has the caveat "unconfirmed" or "old_toolchain"."""


def check_keywords(given: Iterable[str], allowed: type) -> None:
    """Raises TypeError for a keyword that the TypedDict `allowed` lacks. Python itself does not."""
    for name in given:
        if name not in allowed.__annotations__:
            choices = ", ".join(allowed.__annotations__)
            raise TypeError(f"unexpected keyword {name!r}; the choices are {choices}")


def as_list(given: Any) -> list[Any]:
    """Takes a lone string or dict as one item, not as a sequence of letters or keys."""
    if isinstance(given, (str, Mapping)):
        return [given]
    return list(given)


def target_text(target: Any) -> str:
    """The text of a target that is given as a string, a dict or the compiler's own object."""
    if target is None:
        return ""
    if isinstance(target, Mapping):
        return _json.dumps(dict(target))
    return str(target)


def workload_ref(workload: Any, tuner: str, variant: str | None = None) -> record_pb2.WorkloadRef:
    if isinstance(workload, Workload):
        workload = workload.id
    if isinstance(workload, WorkloadId):
        return record_pb2.WorkloadRef(id=str(workload))
    return record_pb2.WorkloadRef(key_json=_json.dumps(workload), tuner=tuner, variant=variant)


def record_filter(conditions: Filter, default_tuner: str) -> record_pb2.RecordFilter:
    check_keywords(conditions, Filter)
    fields: dict[str, Any] = {
        name: value for name, value in conditions.items() if value is not None
    }
    variant = fields.pop("variant", None)
    if "workload" in fields:
        tuner = fields.get("tuner", default_tuner)
        fields["workload"] = workload_ref(fields["workload"], tuner, variant)
    elif variant is not None:
        raise InvalidArgument("variant: needs a workload")
    if fields.get("suite") == "":
        # On the wire that is no condition at all, and would choose every workload.
        raise InvalidArgument("suite: is empty")
    if "target" in fields:
        fields["target"] = target_text(fields["target"])
    if "status" in fields:
        fields["status"] = _enums.number(record_pb2.Status, "status", fields["status"])
    if "ids" in fields:
        fields["ids"] = [fields["ids"]] if isinstance(fields["ids"], str) else list(fields["ids"])
        if not fields["ids"]:
            # On the wire an empty list is no condition at all, and would widen a retraction.
            raise InvalidArgument("ids: is empty")
    return record_pb2.RecordFilter(**fields)


def file_source(path: os.PathLike[str] | str) -> str:
    """The source that `import_log` gives a file: its full path, with links left as they are."""
    return os.path.abspath(path)  # noqa: PTH100


def to_dataclass(kind: type[Value], message: Any, /, **given: Any) -> Value:
    """Builds the dataclass `kind`. A field that is not `given` is read from `message` by name.

    Protobuf's own conversion to a dict will not do, since it turns 64-bit numbers into strings.
    """
    dataclass: Any = kind
    for field in dataclasses.fields(dataclass):
        if field.name not in given:
            given[field.name] = _field_value(message, field.name)
    return kind(**given)


def _field_value(message: Any, name: str) -> Any:
    descriptor = message.DESCRIPTOR.fields_by_name[name]
    if descriptor.containing_oneof and not message.HasField(name):
        return None
    value = getattr(message, name)
    if descriptor.enum_type:
        return _enums.word(descriptor.enum_type, value)
    if name == "workload_id":
        return WorkloadId(value)
    if isinstance(value, (str, bytes, int, float)):
        return value
    is_map = hasattr(value, "keys")
    return dict(value) if is_map else list(value)


def record(message: record_pb2.Record) -> Record:
    return to_dataclass(Record, message, config=json.loads(message.config_json))


def tensors(messages: Iterable[Any]) -> list[Tensor]:
    return [
        to_dataclass(Tensor, message, descriptor=descriptor_bytes(message)) for message in messages
    ]


def descriptor_bytes(message: Any) -> bytes:
    """The message's `tensor_descriptor`, serialized."""
    return bytes(message.tensor_descriptor.SerializeToString(deterministic=True))


def best(message: best_pb2.GetBestResponse) -> Best:
    return to_dataclass(
        Best,
        message,
        record=record(message.record) if message.found else None,
        choices=[to_dataclass(Choice, choice) for choice in message.choices],
        tensors=tensors(message.tensors),
    )


def workload(message: catalog_service_pb2.Workload, coverage: Iterable[Any] = ()) -> Workload:
    return to_dataclass(
        Workload,
        message,
        id=WorkloadId(message.id),
        key=json.loads(message.key_json),
        tensors=tensors(message.tensors),
        coverage=[to_dataclass(Coverage, row) for row in coverage],
    )
