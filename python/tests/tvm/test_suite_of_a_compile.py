"""A compile with the real MetaSchedule becomes a suite, with each kernel's number of calls."""

import sys

import numpy
import tvm
from kernels import TARGET, matmul, random_matrix
from tvm import relax
from tvm.s_tir import meta_schedule as ms

import tunedb
from support import docs_block, finish, start_python

COMPILES = """
import tunedb
from kernels import *
database = tunedb.meta_schedule.Database(target=TARGET, device="box")
for rows in (8, 8, 32):
    ms.tir_integration.compile_tir(database, matmul(rows), TARGET)
"""


def tensor(name, *shape):
    return relax.Var(name, relax.TensorType(shape, "float32"))


def three_square_layers_and_a_narrow_one():
    builder = relax.BlockBuilder()
    data, square, narrow = tensor("x", 8, 16), tensor("w", 16, 16), tensor("v", 16, 4)
    with builder.function("main", [data, square, narrow]):
        with builder.dataflow():
            value = data
            for _ in range(3):
                value = builder.emit(relax.op.nn.relu(relax.op.matmul(value, square)))
            result = builder.emit_output(relax.op.matmul(value, narrow))
        builder.emit_func_output(result)
    return builder.get()


def counts(client):
    return {entry.workload_name: entry.count for entry in client.suite("net").answers}


def test_a_network_is_recorded_with_its_calls_and_tuned_with_no_more_said(server, client):
    network = three_square_layers_and_a_narrow_one()
    names = {"client": client, "tunedb": tunedb, "ms": ms, "network": network, "target": TARGET}
    exec(docs_block("suites.md", "record_suite"), names)

    assert counts(client) == {"fused_matmul_relu": 3, "matmul1": 1}
    assert client.suite("net").untuned == 2
    data, square, narrow = random_matrix(8, 16, 1), numpy.eye(16), random_matrix(16, 4, 2)
    arrays = [tvm.runtime.tensor(array.astype("float32")) for array in (data, square, narrow)]
    result = relax.VirtualMachine(names["executable"], tvm.cpu())["main"](*arrays)
    numpy.testing.assert_array_equal(result.numpy(), data @ narrow)

    # The suite alone must tell a job what it needs.
    client.remove_misses(all=True)
    jobs = server.cli("jobs", "create", "--suite", "net", "--device", "box", "--trials", 2)
    assert len(jobs) == 2
    worker = ["worker", "--server", server.address, "--device", "box", "--until-idle"]
    finish(start_python("-m", "tunedb", *worker, "--tuner", "meta_schedule=quickly:tune"))

    report = client.suite("net")
    assert report.complete
    assert report.total_cost == sum(entry.count * entry.cost for entry in report.answers)

    # Now every lookup hits. Compiling twice adds nothing.
    database = tunedb.meta_schedule.Database(client, target=TARGET)
    with client.record_suite("net") as again:
        for _ in range(2):
            ms.relax_integration.compile_relax(database, network, TARGET, {})
    assert again.suite == report.suite


def test_calls_count_through_functions_and_over_kernels_that_are_one_workload(client):
    builder = relax.BlockBuilder()
    kernel = matmul(8).without_attr("global_symbol")
    first = builder.add_func(kernel, "first")
    # The builder would take an equal function for the one that it has.
    twin = builder.add_func(matmul(4).without_attr("global_symbol"), "twin")
    builder.update_func(twin, kernel)
    shape = relax.TensorType([8, 16], "float32")

    data, weights = tensor("x", 8, 16), tensor("w", 16, 16)
    with builder.function("block", [data, weights], private=True):
        value = builder.emit(relax.call_tir(first, [data, weights], shape))
        block = builder.emit_func_output(relax.call_tir(twin, [value, weights], shape))
    data, weights = tensor("x", 8, 16), tensor("w", 16, 16)
    with builder.function("main", [data, weights]):
        value = builder.emit(block(builder.emit(block(data, weights)), weights))
        builder.emit_func_output(relax.call_tir(first, [value, weights], shape))

    database = tunedb.meta_schedule.Database(client, target=TARGET)
    with client.record_suite("net"), TARGET, database:
        relax.transform.MetaScheduleApplyDatabase()(builder.get())

    assert list(counts(client).values()) == [5]


def test_run_records_lone_functions_under_their_modules_names(server, client):
    options = ["--suite", "net", "--server", server.address]
    finish(start_python("-m", "tunedb", "run", *options, "--", sys.executable, "-c", COMPILES))

    entries = client.suite("net").answers
    missed = {(miss.workload_id, miss.workload_name) for miss in client.misses()}
    assert {(entry.workload_id, entry.workload_name) for entry in entries} == missed
    assert [entry.count for entry in entries] == [1, 1]
