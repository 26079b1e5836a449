"""Tunes a leased job with MetaSchedule."""

from __future__ import annotations

import importlib.util
import json
import tempfile
from typing import Any

from tvm.s_tir import meta_schedule as ms

from .._client import Client
from .._errors import InvalidArgument
from .._fleet_values import Job
from . import _codec
from ._database import Database

# A lease that is lost costs the batch in progress.
_BATCH_TRIALS = 32
# A build process takes long to start, and may pass the usual limit of 30 seconds.
_BUILD_SECONDS = 300


def tune_job(job: Job, client: Client, **keywords: Any) -> None:
    """The worker's function for MetaSchedule. `keywords` go to `tune_tir`, such as a `runner` for a remote board."""
    if not job.target:
        raise InvalidArgument("target: MetaSchedule needs one, and this job has none")
    equality = job.variant.rsplit("/", 1)[-1]
    workload = _codec.read_workload(client.context(job.context_id))
    if _codec.module(workload, equality).key != job.key:
        raise InvalidArgument("the job's module is not the workload that it is filed under")
    target = json.loads(job.target) if job.target.lstrip().startswith("{") else job.target
    database = Database(client, target=target, module_equality=equality)
    # Fractions of a core are spelt with a suffix.
    cores = int(job.resources["cpu"]) if job.resources["cpu"].isdigit() else 1
    model = keywords.pop("cost_model", "xgb" if importlib.util.find_spec("xgboost") else "random")
    settings = {
        "num_trials_per_iter": min(job.trials, _BATCH_TRIALS),
        "num_tuning_cores": cores or "physical",
        "module_equality": equality,
        **keywords,
        "cost_model": database.warm_start(model),
        "strategy": database.skip_measured(keywords.get("strategy", "evolutionary"), retry_failed=bool(job.error)),
    }
    if "builder" not in settings:
        settings["builder"] = ms.builder.LocalBuilder(max_workers=cores or None, timeout_sec=_BUILD_SECONDS)
    with tempfile.TemporaryDirectory() as logs:
        ms.tune_tir(workload.mod, database._target, logs, job.trials, database=database, **settings)
