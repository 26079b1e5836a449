"""Tunes or confirms a leased job with MetaSchedule."""

from __future__ import annotations

import importlib.util
import tempfile
from typing import Any, Sequence

from tvm.s_tir import meta_schedule as ms

from .. import Client, InvalidArgument, Job, Record
from .._adapter import TunerClient
from . import _codec
from ._confirm import local_builder, time_again
from ._database import Database
from ._job_targets import read_target

# A lease that is lost costs the batch in progress.
_BATCH_TRIALS = 32


def tune_job(job: Job, client: Client, again: Sequence[Record] = (), **keywords: Any) -> None:
    """The worker's function for MetaSchedule.

    `keywords` go to `tune_tir`, such as a `runner` for a remote board. A confirm job times the
    records `again`, and uses only the `builder` and the `runner`.
    """
    if "builder" not in keywords:
        keywords["builder"] = local_builder(_cores(job) or None)
    if job.kind == "confirm":
        if not again:
            raise InvalidArgument("again: is required, since this job confirms; pass it on")
        tuner_client = TunerClient(_codec.TUNER, client, {})
        time_again(tuner_client, job, again, keywords["builder"], keywords.get("runner", "local"))
    else:
        _tune(job, client, keywords)


def _tune(job: Job, client: Client, keywords: dict[str, Any]) -> None:
    if not job.target:
        raise InvalidArgument("target: MetaSchedule needs one, and this job has none")
    target = read_target(job.target)
    # A variant is "version/equality".
    equality = job.variant.rpartition("/")[2]
    workload = _fetch_workload(job, client, equality)
    database = Database(client, target=target, module_equality=equality)

    settings = {**_default_settings(job, equality), **keywords}
    settings["cost_model"] = database.warm_start(settings["cost_model"])
    # An earlier attempt's failures may have been the machine's fault, and not the configs'.
    failed_before = bool(job.error)
    settings["strategy"] = database.skip_measured(settings["strategy"], retry_failed=failed_before)
    with tempfile.TemporaryDirectory() as logs:
        ms.tune_tir(workload.mod, target, logs, job.trials, database=database, **settings)


def _fetch_workload(job: Job, client: Client, equality: str) -> Any:
    line = TunerClient(_codec.TUNER, client, {}).context(job.context_id)
    workload = _codec.read_workload(line)
    if _codec.module(workload, equality).key != job.key:
        raise InvalidArgument("the job's module is not the workload that it is filed under")
    return workload


def _default_settings(job: Job, equality: str) -> dict[str, Any]:
    return {
        "num_trials_per_iter": min(job.trials, _BATCH_TRIALS),
        "num_tuning_cores": _cores(job) or "physical",
        "module_equality": equality,
        "cost_model": "xgb" if importlib.util.find_spec("xgboost") else "random",
        "strategy": "evolutionary",
    }


def _cores(job: Job) -> int:
    """The cores that the job asks for; 0 means all. A fraction such as "500m" counts as one."""
    quantity = job.resources["cpu"]
    return int(quantity) if quantity.isdigit() else 1
