"""Small tasks and searches for the tests of auto_scheduler, which is also called Ansor."""

import json

from tune_auto_scheduler import TARGET, matmul
from tvm import auto_scheduler
from tvm.auto_scheduler.measure import MeasureInput, MeasureResult
from tvm.auto_scheduler.measure_record import dump_record_to_string

SMALL_SEARCH = {
    "evolutionary_search_population": 16,
    "evolutionary_search_num_iters": 0,
    "sample_init_min_population": 8,
}


def new_task(size=16):
    return auto_scheduler.SearchTask(func=matmul, args=(size,), target=TARGET)


def new_policy(task, *callbacks):
    return auto_scheduler.SketchPolicy(
        task, params=SMALL_SEARCH, seed=1, verbose=0, init_search_callbacks=list(callbacks)
    )


def tuning_options(trials, *callbacks):
    return auto_scheduler.TuningOptions(
        trials,
        builder=auto_scheduler.LocalBuilder(timeout=300, n_parallel=1),
        runner=auto_scheduler.LocalRunner(timeout=300, min_repeat_ms=0),
        measure_callbacks=callbacks,
        verbose=0,
    )


def steps(task, state):
    """A state's steps, as its log line has them."""
    line = dump_record_to_string(MeasureInput(task, state), MeasureResult([1.0], 0, "", 0, 0))
    _, (_, state_steps) = json.loads(line)["i"]
    return state_steps
