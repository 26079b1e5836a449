"""Is my network tuned, is this winner real, did the upgrade slow it? With the real MetaSchedule.

Tuning and confirming really build and run the kernels. Only the upgrade's times are made up, so
that no assertion depends on how fast this machine happens to be.
"""

import subprocess

import numpy
import tvm
from kernels import TARGET, FixedRunner, random_matrix, tools
from tvm import relax
from tvm.s_tir import meta_schedule as ms

import tunedb
from support import BINARY, finish, start_python

TRIALS = 2
SLOWDOWN = 3


def network():
    """Two layers of different shapes, and so two kernels."""
    shapes = {"x": (8, 16), "first": (16, 32), "second": (32, 4)}
    inputs = [relax.Var(name, relax.TensorType(shape, "float32")) for name, shape in shapes.items()]
    x, first, second = inputs
    builder = relax.BlockBuilder()
    with builder.function("main", inputs):
        with builder.dataflow():
            hidden = builder.emit(relax.op.matmul(x, first))
            output = builder.emit_output(relax.op.matmul(hidden, second))
        builder.emit_func_output(output)
    return relax.get_pipeline("zero")(builder.get())


def compile_and_check(client):
    database = tunedb.meta_schedule.Database(client, target=TARGET, rank="stable", strict=True)
    executable = ms.relax_integration.compile_relax(database, network(), TARGET, {})
    x, first, second = random_matrix(8, 16, 1), random_matrix(16, 32, 2), random_matrix(32, 4, 3)
    run = relax.VirtualMachine(executable, tvm.cpu())["main"]
    output = run(*map(tvm.runtime.tensor, (x, first, second)))
    numpy.testing.assert_array_equal(output.numpy(), x @ first @ second)


def work(server):
    place = ["--server", server.address, "--name", "rig", "--device", "box"]
    tuner = ["--tuner", "meta_schedule=kernels:work"]
    finish(start_python("-m", "tunedb", "worker", *place, *tuner, "--until-idle"), timeout=900)


def check(server, *sides):
    """What a CI job would run."""
    flags = ["--suite", "net", "--rank", "stable", "--check", "--server", server.address]
    return subprocess.run([BINARY, "compare", *sides, *flags], capture_output=True, text=True)


def test_from_an_untuned_network_to_a_regression_that_fails_the_check(server, client):
    def show():
        return server.cli("suite", "show", "net", "--device", "box", "--rank", "stable")

    # One compile says which workloads the network has. None is tuned.
    with client.record_suite("net"):
        compile_and_check(client)
    *kernels, total = show()
    assert [(kernel["count"], kernel["found"]) for kernel in kernels] == [(1, False)] * 2
    assert (total["tuned"], total["untuned"]) == (0, 2)

    # A worker tunes them. Each winner then rests on one timing.
    tuning = server.cli("jobs", "create", "--suite", "net", "--device", "box", "--trials", TRIALS)
    assert len(tuning) == 2
    work(server)
    *kernels, total = show()
    assert (total["tuned"], total["untuned"]) == (2, 0)
    ids = [tunedb.WorkloadId(kernel["workload_id"]) for kernel in kernels]
    assert [best.caveats for best in client.best_many(ids)] == [["unconfirmed"]] * 2

    # It confirms them, and the network compiles from the winners.
    assert len(server.cli("jobs", "confirm", "--suite", "net", "--doubtful")) == 2
    work(server)
    jobs = [(job["kind"], job["state"], job["timed_trials"]) for job in server.cli("jobs")]
    assert jobs == [("confirm", "done", 3 * TRIALS)] * 2 + [("tune", "done", TRIALS)] * 2
    winners = client.best_many(ids, rank="stable")
    assert [(best.measurements, best.caveats) for best in winners] == [(4, [])] * 2
    compile_and_check(client)
    assert server.cli("misses") == []
    server.cli("snapshot", "create", "shipped")
    assert check(server, "at", "shipped", "latest").returncode == 0

    # Under the next toolchain, the first kernel is as fast as before and the second is not.
    for id, winner, factor in zip(ids, winners, (1, SLOWDOWN)):
        runner = FixedRunner(factor * winner.median_cost)
        tunedb.meta_schedule.confirm(
            client, workload=id, toolchain="next", builder=tools()["builder"], runner=runner
        )
    steady, slowed = ids
    for sides in (["at", "shipped", "latest"], ["toolchain", winners[0].record.toolchain, "next"]):
        checked = check(server, *sides)
        assert checked.returncode == 3, checked
        assert slowed in checked.stdout
        *rows, summary = server.cli("compare", *sides, "--suite", "net", "--rank", "stable")
        ratios = [(row["workload_id"], round(row["ratio"], 3)) for row in rows]
        assert ratios == [(slowed, SLOWDOWN), (steady, 1)]
        assert (summary["compared"], summary["slower"], summary["faster"]) == (2, 1, 0)
