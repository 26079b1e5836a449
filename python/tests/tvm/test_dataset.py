"""Data sets, read by the real NumPy, SciPy, scikit-learn, XGBoost and pyarrow."""

import csv
import dataclasses
import re

import numpy
import pytest
import scipy.sparse
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import SGDRegressor
from sklearn.utils._seq_dataset import ArrayDataset64

import tunedb
from shared_data import shared
from support import DATA, run_example


@pytest.fixture
def stored(client):
    client.import_log(DATA / "autotvm" / "tuned.json.log", device="")
    return client.dataset(dtype="f64")


def assert_learns(features, labels, **keywords):
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(features, labels, **keywords), 20)
    predictions = booster.predict(xgboost.DMatrix(features, **keywords))
    assert numpy.corrcoef(predictions, labels)[0, 1] > 0.5


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("dtype", "floats"), [("f32", "float32"), ("f64", "float64")])
def test_every_layout_agrees_in_python_and_in_npz(
    server, client, stored, tmp_path, sparse, dtype, floats
):
    path = tmp_path / "rows.npz"
    flags = ["--dtype", dtype, "--order", "shuffled", "--seed", 7]
    if sparse:
        flags.append("--sparse")
    server.cli("dataset", "-o", path, *flags)
    arrays = numpy.load(path)
    file_features = scipy.sparse.load_npz(path) if sparse else arrays["X"]
    data = client.dataset(sparse=sparse, dtype=dtype, order="shuffled", seed=7)

    assert sorted(data.index) == list(stored.index) != list(data.index)
    for features in (data.X, file_features):
        assert features.dtype == floats
        assert_allclose(features.toarray() if sparse else features, stored.X[data.index], rtol=1e-5)
        model = SGDRegressor(max_iter=2, tol=None)
        model.fit(features, arrays["y"], sample_weight=arrays["sample_weight"])
        assert_learns(features, arrays["y"], feature_names=list(arrays["feature_names"]))
    assert_allclose(data.y, stored.y[data.index], rtol=1e-5)
    for name in ("y", "sample_weight", "group", "index"):
        assert_array_equal(arrays[name], getattr(data, name), strict=True)
    assert list(arrays["group_workload_id"]) == [group.workload_id for group in data.groups]


def test_the_order_is_the_installed_scikit_learns(client, stored):
    theirs = ArrayDataset64(stored.X, stored.y, stored.sample_weight, seed=11)
    expected = [theirs._random_py()[3] for _ in range(5)]
    assert list(client.dataset(order="random", seed=11, rows=5).index) == expected
    theirs._shuffle_py(3)
    expected += [theirs._next_py()[3] for _ in range(300)]
    steps = [("random", 5), ("shuffle", 3), ("next", 300)]
    assert list(client.dataset(seed=11, steps=steps).index) == expected


@pytest.mark.filterwarnings("ignore:.*Text file input has been deprecated")
def test_the_text_files_load(server, stored, tmp_path):
    for name in ("rows.svm", "rows.csv"):
        server.cli("dataset", "-o", tmp_path / name, "--dtype", "f64")

    features, labels, groups = load_svmlight_file(tmp_path / "rows.svm", query_id=True)
    assert_array_equal(features.toarray(), stored.X)
    assert (list(labels), list(groups)) == (list(stored.y), list(stored.group))
    matrix = xgboost.DMatrix(f"{tmp_path}/rows.svm?format=libsvm")
    assert_array_equal(matrix.get_data().toarray(), stored.X)
    assert_allclose(matrix.get_label(), stored.y, rtol=1e-6)
    header, *rows = csv.reader((tmp_path / "rows.csv").read_text().splitlines())
    table = stored.to_arrow()
    assert header == table.column_names
    assert_array_equal(numpy.array(rows, dtype=float), table.to_pandas().to_numpy())


def test_svmlight_keeps_columns_that_are_always_zero(server, client, tmp_path):
    client.submit("gemm", {"a": 0, "b[<]": 2, "c": 0}, 1.0)
    assert client.dataset().feature_names == ["a", "b___", "c"]
    server.cli("dataset", "-o", tmp_path / "rows.svm")
    assert load_svmlight_file(tmp_path / "rows.svm")[0].toarray().tolist() == [[0, 2, 0]]


def test_mixed_float_types_and_empty_selections_are_errors(client, stored):
    with pytest.raises(TypeError, match="float32 and float64"):
        dataclasses.replace(stored, y=stored.y.astype("float32"))
    with pytest.raises(TypeError, match="float32 and float64"):
        tunedb.Dataset.concatenate([stored, client.dataset()])
    with pytest.raises(tunedb.NotFound, match="empty"):
        client.dataset(name="no such operator")


def test_batches_join_up(client, stored):
    batches = list(client.dataset_batches(rows=30_000, sparse=True))
    assert len(batches) > 1
    joined = tunedb.Dataset.concatenate(batches)
    repeated_rows = numpy.arange(30_000) % len(stored)
    assert_array_equal(joined.X.toarray(), stored.X[repeated_rows])


def test_the_example_ranks_shapes_that_it_has_not_seen(server):
    server.cli("import", shared("data/autotvm-public/roller-conv"))
    output = run_example("train_ranker.py", server, "conv2d_nchw.cuda")
    mean_correlation = re.search(r"on 11 unseen shapes: mean (\S+),", output)[1]
    assert float(mean_correlation) > 0.4
