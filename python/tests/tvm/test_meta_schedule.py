"""The real MetaSchedule against a real server."""

import concurrent.futures
import json
import warnings

import numpy
import pytest
import tvm
from kernels import TARGET, assert_multiplies, matmul, module, random_matrix, tools, tune
from tvm import relax
from tvm.s_tir import meta_schedule as ms

import tunedb
from adapter_suite import FAILS, measure_again
from support import docs_block, finish, run_example, run_script, start_script

# After each batch it prints the costs, and waits for a line.
WORKER = """
import json, sys, tunedb
from kernels import *

@derived_object
class Pause(ms.measure_callback.PyMeasureCallback):
    def apply(self, scheduler, task, candidates, builds, results):
        costs = [[float(time) for time in result.run_secs] for result in results]
        print("batch", json.dumps(costs), flush=True)
        sys.stdin.readline()

address, rows = sys.argv[1:]
database = tunedb.meta_schedule.Database(address, target=TARGET, device="box")
search = ms.search_strategy.EvolutionarySearch(
    population_size=16, init_min_unmeasured=8, genetic_num_iters=1
)
callbacks = [*ms.MeasureCallback.create("default"), Pause()]
tune(
    matmul(int(rows)), database, 9, num_trials_per_iter=3, strategy=search,
    measure_callbacks=callbacks,
)
"""

# It prints the costs of the record that it compiles for each shape.
COMPILER = """
import sys, tunedb
from kernels import *

client = tunedb.Client(sys.argv[1], device="box", strict=True, timeout=60)
database = tunedb.meta_schedule.Database(client, target=TARGET)
for rows in (8, 32):
    assert_multiplies(ms.tir_integration.compile_tir(database, matmul(rows), TARGET), rows)
    record = database.query_tuning_record(module(matmul(rows)), TARGET, "main")
    print([float(time) for time in record.run_secs])
"""


def open_database(client, **keywords):
    return tunedb.meta_schedule.Database(client, **{"target": TARGET, **keywords})


def commit(database, function, seconds, factor=2, block="C", target=TARGET):
    """Commits a record that splits the block's first loop. Gives the workload."""
    # Scheduling may change the function in place, so it gets a copy.
    copy = tvm.ir.load_json(tvm.ir.save_json(module(function)))
    schedule = tvm.s_tir.Schedule(copy)
    loops = schedule.get_loops(schedule.get_sblock(block))
    schedule.split(loops[0], [None, factor])
    workload = database.commit_workload(module(function))
    record = ms.database.TuningRecord(schedule.trace, workload, [seconds], target)
    database.commit_tuning_record(record)
    return workload


def times(records):
    return [float(record.run_secs[0]) for record in records]


def best_time(database, function, target=TARGET):
    record = database.query_tuning_record(module(function), target, "main")
    return None if record is None else float(record.run_secs[0])


def next_batch(worker):
    """The costs of a `WORKER`'s next batch."""
    line = next((line for line in worker.stdout if line.startswith("batch ")), None)
    assert line, finish(worker)
    return json.loads(line[len("batch ") :])


def relax_matmul(weights):
    """A model that multiplies by constant weights, whose layout tuning may rewrite."""
    builder = relax.BlockBuilder()
    data = relax.Var("x", relax.TensorType((32, 32), "float32"))
    with builder.function("main", [data]):
        with builder.dataflow():
            product = builder.emit_output(relax.op.matmul(data, relax.const(weights)))
        builder.emit_func_output(product)
    model = relax.get_pipeline("zero")(builder.get())
    for name, function in model.functions_items():
        if isinstance(function, tvm.tirx.PrimFunc):
            model[name] = function.with_attr("layout_free_buffers", [1])
    return model


def test_two_workers_tune_through_a_server_crash_and_a_third_compiles(server, client, spool):
    workers = {rows: start_script(WORKER, server.address, rows) for rows in (8, 32)}
    measured = {rows: [] for rows in workers}
    for between_batches in (server.kill, server.start, lambda: None):
        for rows, worker in workers.items():
            measured[rows] += next_batch(worker)
        between_batches()
        for worker in workers.values():
            print(file=worker.stdin, flush=True)
    for worker in workers.values():
        assert "Lookups miss" in finish(worker).errors

    assert not list(spool.rglob("*.spool"))
    assert sum(workload.records for workload in client.workloads()) == 18
    for rows, costs in measured.items():
        key, _ = ms.database.Workload(module(matmul(rows))).as_json()
        assert sorted(record.costs for record in client.records(workload=key)) == sorted(costs)
    revision = client.info().revision
    compiled = run_script(COMPILER, server.address).output.splitlines()
    assert list(map(json.loads, compiled)) == [min(costs, key=sum) for costs in measured.values()]
    assert client.info().revision == revision


def test_relax_tunes_and_compiles_a_layout_rewrite(client, tmp_path):
    data = random_matrix(32, 32, seed=1)
    weights = random_matrix(32, 32, seed=2)
    model = relax_matmul(weights)

    ms.relax_integration.tune_relax(
        model, {}, TARGET, str(tmp_path), 3, database=open_database(client), **tools()
    )

    traces = [str(record.config) for record in client.records(status="timed")]
    assert len(traces) == 3
    assert all("TransformLayout" in trace for trace in traces)
    copy = ms.database.JSONDatabase(work_dir=str(tmp_path))
    open_database(client).dump_pruned(copy)
    assert client.import_log(tmp_path).duplicates == 1
    with TARGET, open_database(client):
        assert "tirx.is_scheduled" in relax.transform.MetaScheduleApplyDatabase()(model).script()
    executable = ms.relax_integration.compile_relax(open_database(client), model, TARGET, {})
    result = relax.VirtualMachine(executable, tvm.cpu())["main"](tvm.runtime.tensor(data))
    numpy.testing.assert_array_equal(result.numpy(), data @ weights)


def test_records_are_sent_without_a_temporary_folder_or_with_any_name(client, monkeypatch):
    workload = commit(open_database(client), matmul(8), 0.1)
    commit(open_database(client), matmul(8, "Ü"), 0.2, block="Ü")
    monkeypatch.setattr("tempfile.tempdir", "/no/such/folder")
    with concurrent.futures.ThreadPoolExecutor() as new_thread:
        new_thread.submit(commit, open_database(client), matmul(8), 0.1).result()

    assert client.flush() == tunedb.Delivery(added=2, duplicates=1)
    assert times(open_database(client).get_top_k(workload, 5)) == [0.1, 0.2]


def test_error_texts_are_sent(client):
    errors = ["the build ran out of memory", "the run hung"]
    tune(matmul(32), open_database(client), 3, seed=1, **tools(errors))
    assert [record.error_text for record in client.records()] == [*errors, ""]


def test_it_answers_only_for_its_own_target_and_device(client):
    other_target = tvm.target.Target({"kind": "llvm", "num-cores": 1, "mcpu": "znver3"})
    workload = commit(open_database(client), matmul(8), 0.3)
    commit(open_database(client), matmul(8), 1e10, factor=4)
    commit(open_database(client, device="faster"), matmul(8), 0.1)
    commit(open_database(client, target=other_target), matmul(8), 0.2, target=other_target)
    database = open_database(client)

    assert times(database.get_top_k(workload, 5)) == [0.3]
    assert database.get_top_k(workload, 0) == []
    assert len(database) == 2
    assert times(database.get_all_tuning_records()) == [0.3, 1e10]
    assert best_time(database, matmul(8)) == 0.3
    assert best_time(database, matmul(4)) is None
    assert [database.has_workload(module(matmul(rows))) for rows in (8, 4)] == [True, False]
    cuda = tvm.target.Target({"kind": "cuda", "arch": "sm_80"})
    with pytest.warns(tunedb.TunedbWarning, match="nothing for cuda"):
        assert best_time(database, matmul(8), cuda) is None
    with pytest.warns(tunedb.TunedbWarning, match="faster"):
        assert best_time(open_database(client, device="new"), matmul(8)) is None
    assert best_time(open_database(client, device="new", policy="closest"), matmul(8)) is not None


def test_an_unusable_record_is_skipped_with_a_warning(client):
    workload = commit(open_database(client), matmul(8), 0.3)
    commit(open_database(client), matmul(4), 0.1)
    good, other = client.records(include_original=True)
    context = client.context(good.context_id)
    # A faster record whose trace names a block that the module lacks.
    _, fields = json.loads(good.original.replace('"C"', '"Gone"'))
    trace, _, target, arguments = fields
    client.submit_line(json.dumps([0, [trace, [0.2], target, arguments]]), context=context)
    # Another kernel, filed under this one's hash.
    own_hash, _ = json.loads(context)
    _, other_module = json.loads(client.context(other.context_id))
    client.submit_line(other.original, context=json.dumps([own_hash, other_module]))

    with pytest.warns(tunedb.TunedbWarning, match="skipping record") as caught:
        assert best_time(open_database(client), matmul(8)) == 0.3
    assert len(caught) == 2
    with pytest.warns(tunedb.TunedbWarning, match="skipping record"):
        assert times(open_database(client).get_top_k(workload, 1)) == [0.3]


def store_rivals(client):
    """Four traces, of which only the slowest may win. Gives the workload."""
    for factor, seconds in [(1, 0.1), (2, 0.2), (4, 0.3), (8, 0.4)]:
        workload = commit(open_database(client), matmul(8), seconds, factor)
    banned, failing, stale, _ = client.records()
    client.ban(banned.workload_id, banned.config, "wrong results")
    measure_again(client, failing, FAILS)
    measure_again(client, failing, FAILS)
    measure_again(client, stale, FAILS, toolchain="newer")
    return workload


def test_the_runner_up_of_an_unusable_winner_is_not_banned_failing_or_stale(client):
    store_rivals(client)
    stored = next(client.records())
    # Without its module, no TVM can use it.
    client.submit(stored.workload_id, [[], []], 0.01, target=stored.target)

    with pytest.warns(tunedb.TunedbWarning, match="skipping record|old_toolchain"):
        assert best_time(open_database(client), matmul(8)) == 0.4


@pytest.mark.filterwarnings("ignore:tunedb. skipping record")
def test_a_pruned_copy_has_the_winner_and_the_top_keeps_tvms_order(client):
    workload = store_rivals(client)

    def pruned(**keywords):
        copy = ms.database.MemoryDatabase()
        open_database(client, **keywords).dump_pruned(copy)
        return times(copy.get_all_tuning_records())

    assert pruned() == [0.4]
    assert pruned(policy="tvm") == [0.1]
    assert times(open_database(client).get_top_k(workload, 2)) == [0.2, 0.3]
    assert times(open_database(client, policy="tvm").get_top_k(workload, 2)) == [0.1, 0.2]


@pytest.mark.filterwarnings("ignore::tunedb.TunedbWarning")
def test_its_own_banned_or_failing_records_do_not_answer_while_the_server_is_away(server, client):
    database = open_database(client)
    for factor, seconds in [(1, 0.1), (2, 0.2), (4, 0.3)]:
        commit(database, matmul(8), seconds, factor)
    fastest = next(client.records())
    client.ban(fastest.workload_id, fastest.config, "wrong results")
    assert best_time(database, matmul(8)) == 0.2

    server.kill()

    assert best_time(database, matmul(8)) == 0.2
    for _ in range(2):
        commit(database, matmul(8), 1e10, factor=2)
    assert best_time(database, matmul(8)) == 0.3
    commit(database, matmul(8), 0.25, factor=2)
    assert best_time(database, matmul(8)) == 0.2


def test_the_docs_pinned_build_fails_without_a_server(server, client, monkeypatch):
    commit(open_database(client), matmul(8), 0.1)
    client.snapshot("release-1.4")
    monkeypatch.setenv("TUNEDB_SERVER", server.address)
    recipe = docs_block("guides/offline-build.md", "release-1.4").replace("pi4", "box")

    def build():
        names = {"tunedb": tunedb, "target": TARGET}
        exec(recipe, names)
        return ms.tir_integration.compile_tir(names["database"], matmul(8), TARGET)

    assert_multiplies(build(), 8)
    server.kill()
    with pytest.raises(Exception, match="no answer from"):
        build()


def test_equal_modules_with_other_block_names_each_keep_their_own(client):
    commit(open_database(client), matmul(8), 0.2)
    workload = commit(open_database(client), matmul(8, "Z"), 0.1, block="Z")
    assert times(open_database(client).get_top_k(workload, 5)) == [0.1, 0.2]
    schedule = ms.tir_integration.compile_tir(open_database(client), matmul(8), TARGET)
    assert_multiplies(schedule, 8)


@pytest.mark.parametrize("equality", ["structural", "anchor-block"])
def test_the_files_of_a_json_database_hold_the_same_records(client, tmp_path, equality):
    database = open_database(client, module_equality=equality)
    tune(matmul(8), database, 2, module_equality=equality, seed=1)
    for folder in ("copy", "exported"):
        (tmp_path / folder).mkdir()

    def json_database(folder):
        return ms.database.JSONDatabase(work_dir=str(tmp_path / folder), module_equality=equality)

    database.dump_pruned(json_database("copy"))

    imported = client.import_log(tmp_path / "copy", variant=equality)
    client.export_log(tmp_path / "exported", "meta_schedule")

    assert (imported.added, imported.duplicates) == (0, 1)
    exported = json_database("exported")
    assert times(exported.get_all_tuning_records()) == times(database.get_all_tuning_records())
    assert len(exported) == 2


def test_its_own_records_answer_while_the_server_is_away(server, client):
    server.kill()
    database = open_database(client)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tunedb.TunedbWarning)
        for seconds in (0.2, 0.1, 1e10):
            workload = commit(database, matmul(8), seconds)
        assert times(database.get_top_k(workload, 5)) == [0.1, 0.2]
        assert best_time(database, matmul(8)) == 0.1
        with pytest.raises(Exception, match="no answer from"):
            best_time(open_database(client, strict=True), matmul(8))


def test_the_cost_model_starts_from_stored_records(client):
    tune(matmul(32), open_database(client), 6, seed=1)
    database = open_database(client)
    model = ms.cost_model.XGBModel(num_warmup_samples=4, num_tuning_cores=1)
    search = ms.search_strategy.EvolutionarySearch(
        population_size=16, init_min_unmeasured=8, genetic_num_iters=1
    )
    strategy = database.skip_measured(search)

    tune(matmul(32), database, 2, seed=2, cost_model=database.warm_start(model), strategy=strategy)

    assert model.data_size == len(database) == 8


def test_the_default_cost_model_keeps_to_the_runs_cores(client):
    # XGBoost's own default is one thread for each core.
    cores = ms.utils.cpu_count(logical=False) + 1
    context = ms.TuneContext(module(matmul(32)), target=TARGET, num_threads=cores)
    default = open_database(client).warm_start()
    given = ms.cost_model.XGBModel(num_tuning_cores=1)

    for warm in (default, open_database(client).warm_start(given)):
        warm.update(context, [], [])

    assert default._model.config.nthread == cores
    assert given.config.nthread == 1


def test_the_example_runs(server):
    assert "compiled the best of 4 stored trials" in run_example("tune_meta_schedule.py", server)
