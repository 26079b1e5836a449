"""Training rows as arrays. NumPy, SciPy and pyarrow are each imported only when needed."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Sequence

from . import _enums
from ._values import WorkloadId
from .v1 import learning_service_pb2 as pb
from .v1 import tensor_descriptor_pb2

if TYPE_CHECKING:
    from numpy.typing import NDArray

FLOAT_TYPES = {
    "f32": tensor_descriptor_pb2.DATA_TYPE_FLOAT,
    "f64": tensor_descriptor_pb2.DATA_TYPE_DOUBLE,
}
_NUMPY_FLOATS = {FLOAT_TYPES["f32"]: "<f4", FLOAT_TYPES["f64"]: "<f8"}
_NUMPY_INTEGER = "<i4"
# The fields of a data set, other than `X`, that have one value for each row.
_ROW_FIELDS = ("y", "sample_weight", "group", "index")


@dataclass(frozen=True)
class DatasetGroup:
    """Rows whose times can be compared: one workload, device, code and set of target options."""

    workload_id: WorkloadId
    workload_name: str
    key: Any
    target: str
    device: str
    rows: int
    best_cost: float | None
    code: str = ""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training rows. `X` is a NumPy array or a SciPy CSR matrix.

    `X`, `y` and `sample_weight` share one float type. `group` holds positions in `groups`, and
    `index` each row's position in stored order.
    """

    X: Any
    y: NDArray[Any]
    sample_weight: NDArray[Any]
    group: NDArray[Any]
    index: NDArray[Any]
    feature_names: list[str]
    groups: list[DatasetGroup] = field(repr=False)
    label: str
    revision: int
    skipped: int

    def __post_init__(self) -> None:
        _check_one_type(self.X, self.y, self.sample_weight)

    def __len__(self) -> int:
        return len(self.y)

    @staticmethod
    def concatenate(batches: Sequence[Dataset]) -> Dataset:
        """Joins batches of one stream."""
        import numpy as np

        first = batches[0]
        _check_one_type(*(batch.X for batch in batches))
        if isinstance(first.X, np.ndarray):
            features = np.concatenate([batch.X for batch in batches])
        else:
            import scipy.sparse

            features = scipy.sparse.vstack([batch.X for batch in batches], format="csr")
        joined: dict[str, Any] = {}
        for name in _ROW_FIELDS:
            joined[name] = np.concatenate([getattr(batch, name) for batch in batches])
        return dataclasses.replace(first, X=features, **joined)

    def to_arrow(self) -> Any:
        """A pyarrow table of `y`, `sample_weight`, `group` and `index`, then of each feature."""
        import pyarrow

        dense = self.X.toarray() if hasattr(self.X, "toarray") else self.X
        row_columns = [getattr(self, name) for name in _ROW_FIELDS]
        return pyarrow.table([*row_columns, *dense.T], names=[*_ROW_FIELDS, *self.feature_names])


def _check_one_type(*arrays: Any) -> None:
    types = sorted({str(array.dtype) for array in arrays})
    if len(types) > 1:
        mixed = " and ".join(types)
        raise TypeError(
            f"a data set has one float type, and nothing is cast, but this mixes {mixed}"
        )


def _array(data: bytes, dtype: str) -> NDArray[Any]:
    import numpy as np

    # scikit-learn wants arrays that it may write to, so this is a copy.
    return np.frombuffer(data, dtype).copy()


def _features(header: pb.DatasetHeader, rows: pb.DatasetRows) -> Any:
    values = _array(rows.values, _NUMPY_FLOATS[rows.dtype])
    shape = (rows.count, len(header.feature_names))
    if not header.sparse:
        return values.reshape(shape)

    import numpy as np
    import scipy.sparse

    columns = _array(rows.columns, _NUMPY_INTEGER)
    row_ends = _array(rows.lengths, _NUMPY_INTEGER).cumsum()
    row_bounds = np.concatenate([[0], row_ends]).astype(_NUMPY_INTEGER)
    return scipy.sparse.csr_matrix((values, columns, row_bounds), shape=shape)


def batch(header: pb.DatasetHeader, groups: list[DatasetGroup], rows: pb.DatasetRows) -> Dataset:
    """One message of rows as a data set."""
    floats = _NUMPY_FLOATS[rows.dtype]
    return Dataset(
        X=_features(header, rows),
        y=_array(rows.labels, floats),
        sample_weight=_array(rows.weights, floats),
        group=_array(rows.groups, _NUMPY_INTEGER),
        index=_array(rows.indices, _NUMPY_INTEGER),
        feature_names=list(header.feature_names),
        groups=groups,
        label=_enums.word(pb.Label.DESCRIPTOR, header.label),
        revision=header.revision,
        skipped=header.skipped,
    )
