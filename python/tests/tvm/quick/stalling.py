"""A worker's function that tunes one batch with MetaSchedule, and then never goes on."""

import time

from kernels import tools
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms

import tunedb


@derived_object
class Stall(ms.measure_callback.PyMeasureCallback):
    def apply(self, scheduler, task, candidates, builds, results):
        time.sleep(600)


def tune(job, client):
    callbacks = [*ms.MeasureCallback.create("default"), Stall()]
    tunedb.meta_schedule.tune_job(
        job, client, **tools(), num_trials_per_iter=2, measure_callbacks=callbacks
    )
