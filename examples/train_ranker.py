"""Trains a ranker on an operator's AutoTVM records, and scores it on shapes that it has not seen.

tunedb import LOGS --server 127.0.0.1:50051
python examples/train_ranker.py 127.0.0.1:50051 conv2d_nchw.cuda
"""

from __future__ import annotations

import sys

import numpy as np
import xgboost
from scipy.stats import spearmanr

import tunedb

address, operator = sys.argv[1:]
data = tunedb.Client(address).dataset(tuner="autotvm", name=operator, label="relative")


def extents(group: tunedb.DatasetGroup) -> list[int]:
    """A key is the operator's name and its arguments. A tensor is ["TENSOR", shape, dtype]."""
    _, data_tensor, kernel_tensor, *_ = group.key
    return [*data_tensor[1], *kernel_tensor[1]]


# A config is good or bad only for a shape, so each row also gets its workload's extents.
shapes = np.array([extents(group) for group in data.groups], dtype=data.X.dtype)
features = np.hstack([data.X, shapes[data.group]])

# Every fourth shape is held out. XGBoost wants each group's rows together.
unseen_groups = range(0, len(data.groups), 4)
rows = np.argsort(data.group, kind="stable")
train = rows[~np.isin(data.group[rows], unseen_groups)]
ranker = xgboost.XGBRanker(
    objective="rank:pairwise", lambdarank_pair_method="mean", n_estimators=100, n_jobs=1
)
ranker.fit(features[train], data.y[train], qid=data.group[train])

scores = []
for group in unseen_groups:
    # Failures are easy to spot, so only trials that ran are scored.
    ran = (data.group == group) & (data.y > 0)
    if ran.sum() > 1:
        correlation, _ = spearmanr(ranker.predict(features[ran]), data.y[ran])
        scores.append(correlation)

seen_shapes = len(data.groups) - len(unseen_groups)
print(f"trained on {len(train)} rows of {seen_shapes} shapes at revision {data.revision}")
print(
    f"Spearman correlation on {len(scores)} unseen shapes: "
    f"mean {np.mean(scores):.2f}, lowest {min(scores):.2f}"
)
