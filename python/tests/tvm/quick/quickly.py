"""A worker's function that tunes with MetaSchedule, and starts no other process."""

from kernels import tools

import tunedb


def tune(job, client):
    tunedb.meta_schedule.tune_job(job, client, **tools(), num_trials_per_iter=2)
