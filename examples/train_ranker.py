"""Trains a ranker on an operator's stored AutoTVM records, and scores it on shapes that it has not seen.

tunedb import LOGS --server 127.0.0.1:50051
python examples/train_ranker.py 127.0.0.1:50051 conv2d_nchw.cuda
"""

from __future__ import annotations

import sys

import numpy as np
import xgboost
from scipy.stats import spearmanr

import tunedb

data = tunedb.Client(sys.argv[1]).dataset(tuner="autotvm", name=sys.argv[2], label="relative")

# A config is good or bad only for a shape, so each row also gets the extents of its workload's data and kernel.
shapes = np.array([group.key[1][1] + group.key[2][1] for group in data.groups], dtype=data.X.dtype)
features = np.hstack([data.X, shapes[data.group]])

# Every fourth shape is held out. XGBoost wants each group's rows together.
rows = np.argsort(data.group, kind="stable")
train = rows[data.group[rows] % 4 != 0]
ranker = xgboost.XGBRanker(objective="rank:pairwise", lambdarank_pair_method="mean", n_estimators=100, n_jobs=1)
ranker.fit(features[train], data.y[train], qid=data.group[train])

# Failures are easy to spot, so only trials that ran are scored.
unseen = [(data.group == group) & (data.y > 0) for group in range(0, len(data.groups), 4)]
scores = [spearmanr(ranker.predict(features[ran]), data.y[ran])[0] for ran in unseen if ran.sum() > 1]
print(f"trained on {len(train)} rows of {len(data.groups) - len(unseen)} shapes at revision {data.revision}")
print(f"Spearman correlation on {len(scores)} unseen shapes: mean {np.mean(scores):.2f}, lowest {min(scores):.2f}")
