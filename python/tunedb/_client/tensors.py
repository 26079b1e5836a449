"""The client's methods for tensors, as Graph Engine describes them."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any, Iterable, Mapping

from .. import _json, _wire
from .._values import Tensor, WorkloadId
from ..v1 import catalog_service_pb2, tensor_pb2
from .submitting import DEFAULT_TUNER

if TYPE_CHECKING:
    from . import Client


@dataclasses.dataclass(frozen=True)
class TensorDescription:
    """How Graph Engine stores a tensor. Sizes are bytes, and None if an extent is unknown."""

    shape: list[int]
    format: str
    dtype: str
    origin_shape: list[int]
    origin_format: str
    origin_dtype: str
    byte_size: int | None
    aligned_size: int | None
    descriptor: bytes = dataclasses.field(repr=False)


def describe_tensor(
    client: Client,
    origin_shape: Iterable[int],
    *,
    origin_format: str = "",
    origin_dtype: str = "",
    format: str = "",
    dtype: str = "",
    c0: int | None = None,
    attrs: Mapping[str, Any] | None = None,
) -> TensorDescription:
    """How Graph Engine stores a tensor of this shape in `format`. One of the dtypes is required.

    `c0` is the size of the innermost block. By default the format or the dtype sets it.
    An attribute is plain, as in [12], or typed, as in {"list_int": []}.
    """
    request = tensor_pb2.DescribeTensorRequest(
        origin_shape=origin_shape,
        origin_format=origin_format,
        origin_dtype=origin_dtype,
        format=format,
        dtype=dtype,
        c0=c0 or 0,
        attrs_json={name: _json.dumps(value) for name, value in (attrs or {}).items()},
    )
    reply = client._call(request, tensor_pb2.DescribeTensorResponse)
    return _wire.to_dataclass(TensorDescription, reply, descriptor=_wire.descriptor_bytes(reply))


def attach_tensors(
    client: Client,
    workload: Any,
    tensors: Iterable[Tensor],
    *,
    tuner: str | None = None,
    variant: str | None = None,
) -> WorkloadId:
    """Replaces the tensors attached to a workload. An empty list brings back the derived ones.

    A tensor with only a shape gets a descriptor. One with only a descriptor gets its shape, dtype
    and layout from that.
    """
    reference = _wire.workload_ref(workload, tuner or client.tuner or DEFAULT_TUNER, variant)
    request = catalog_service_pb2.AttachTensorsRequest(workload=reference)
    for tensor in tensors:
        fields = dataclasses.asdict(tensor)
        descriptor = fields.pop("descriptor")
        message = request.tensors.add(**fields)
        if descriptor:
            message.tensor_descriptor.ParseFromString(descriptor)
    reply = client._call(request, catalog_service_pb2.AttachTensorsResponse)
    return WorkloadId(reply.workload_id)
