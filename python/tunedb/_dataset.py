"""Training rows as arrays. NumPy, SciPy and pyarrow are each imported only when they are needed."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Sequence

from ._values import WorkloadId
from .v1 import learning_service_pb2 as pb
from .v1 import tensor_descriptor_pb2

if TYPE_CHECKING:
    from numpy.typing import NDArray

FLOATS = {"f32": tensor_descriptor_pb2.DATA_TYPE_FLOAT, "f64": tensor_descriptor_pb2.DATA_TYPE_DOUBLE}
_NUMPY_FLOATS = {FLOATS["f32"]: "<f4", FLOATS["f64"]: "<f8"}
_PER_ROW = ("y", "sample_weight", "group", "index")


@dataclass(frozen=True)
class DatasetGroup:
    """Rows whose times can be compared: one workload, device and set of target options."""

    workload_id: WorkloadId
    workload_name: str
    key: Any
    target: str
    device: str
    rows: int
    best_cost: float | None


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training rows. `X` is a NumPy array or a SciPy CSR matrix; `X`, `y` and `sample_weight` share one float type.

    `group` holds positions in `groups`, and `index` each row's place in stored order.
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
        joined: dict[str, Any] = {name: np.concatenate([getattr(one, name) for one in batches]) for name in _PER_ROW}
        return dataclasses.replace(first, X=features, **joined)

    def to_arrow(self) -> Any:
        """A pyarrow table: the columns `y`, `sample_weight`, `group` and `index`, then one for each feature."""
        import pyarrow

        dense = self.X.toarray() if hasattr(self.X, "toarray") else self.X
        columns = [*(getattr(self, name) for name in _PER_ROW), *dense.T]
        return pyarrow.table(columns, names=[*_PER_ROW, *self.feature_names])


def _check_one_type(*arrays: Any) -> None:
    types = sorted({str(array.dtype) for array in arrays})
    if len(types) > 1:
        raise TypeError(f"a data set has one float type, and nothing is cast, but this mixes {' and '.join(types)}")


def batch(header: pb.DatasetHeader, groups: list[DatasetGroup], rows: pb.DatasetRows) -> Dataset:
    import numpy as np

    def array(data: bytes, dtype: str) -> NDArray[Any]:
        # A copy, since scikit-learn wants arrays that it may write to.
        return np.frombuffer(data, dtype).copy()

    floats, shape = _NUMPY_FLOATS[rows.dtype], (rows.count, len(header.feature_names))
    features: Any = array(rows.values, floats)
    if header.sparse:
        import scipy.sparse

        starts = np.concatenate([[0], array(rows.lengths, "<i4").cumsum()]).astype("<i4")
        features = scipy.sparse.csr_matrix((features, array(rows.columns, "<i4"), starts), shape=shape)
    return Dataset(
        X=features if header.sparse else features.reshape(shape),
        y=array(rows.labels, floats),
        sample_weight=array(rows.weights, floats),
        group=array(rows.groups, "<i4"),
        index=array(rows.indices, "<i4"),
        feature_names=list(header.feature_names),
        groups=groups,
        label="throughput" if header.label == pb.LABEL_THROUGHPUT else "relative",
        revision=header.revision,
        skipped=header.skipped,
    )
