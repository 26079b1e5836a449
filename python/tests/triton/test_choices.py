"""What a pod times and launches, given what other pods have stored."""

import math

import pytest
import triton
import triton.language as tl
from triton.compiler.errors import CompileTimeAssertionFailure

import tunedb
from triton_pods import BLOCKS, MILLIS, TOO_LARGE, autotuned, ban, configs, fill, launch, pod
from triton_stand_in import Tensor
from tunedb._run import tally

ALL = list(BLOCKS)
REVERSED = {block: 10 - millis for block, millis in MILLIS.items()}


def test_a_cold_pod_tunes_as_triton_does_and_the_next_times_nothing(client):
    assert pod(client) == pod(None) == (ALL, 64)
    assert pod(client, millis=REVERSED) == ([], 64)


def test_new_configs_race_the_stored_winner(client):
    pod(client, autotuned([16, 128]))

    assert pod(client, autotuned([16, 32, 64, 128])) == ([128, 32, 64], 64)
    assert pod(client, autotuned([16, 32, 64, 128, 256])) == ([64, 256], 64)
    assert pod(client, autotuned([16, 32, 64, 128, 256])) == ([], 64)


def test_a_race_is_decided_by_its_own_times(client):
    pod(client, autotuned([16, 64]))

    hot_gpu = {64: 3.0, 128: 2.0}
    assert pod(client, autotuned([16, 64, 128]), millis=hot_gpu) == ([64, 128], 128)


def test_a_caller_that_lacks_the_stored_winner_gets_the_best_of_its_own(client):
    pod(client)

    assert pod(client, autotuned([16, 32, 128])) == ([], 128)


@pytest.mark.parametrize("blocks", [[16, 32, 64], [16, 32]])
def test_equal_medians_are_settled_by_the_percentiles(client, gpu, blocks):
    def do_bench(run, quantiles):
        run()
        block = triton.runtime.driver.active.launches[-1].constants["BLOCK"]
        return [1.0, 1 - block / 1000, 1.5]

    assert pod(client, autotuned([16, 32, 64], do_bench=do_bench)).launched == 64
    assert pod(client, autotuned(blocks)) == ([], max(blocks))


def test_a_tiny_warm_up_chooses_for_no_other_size(client):
    tiny_millis = {block: block / 10_000 for block in BLOCKS}

    assert pod(client, length=2, millis=tiny_millis) == (ALL, 16)
    assert pod(client) == (ALL, 64)
    assert pod(client, length=2) == ([], 16)
    assert pod(client) == ([], 64)


def test_a_real_failure_is_stored_with_its_message_and_not_tried_again(client):
    blocks = [TOO_LARGE, 64]
    pod(client, autotuned(blocks))

    failure, _ = client.records()
    assert failure.status == "failed"
    assert "CompileTimeAssertionFailure" in failure.error_text
    assert "the block is too large" in failure.error_text
    assert pod(client, autotuned(blocks)) == ([], 64)


@triton.jit
def square(x, SIDE: tl.constexpr, DEPTH: tl.constexpr):
    side, depth = tl.arange(0, SIDE), tl.arange(0, DEPTH)
    tile = tl.load(x + side[:, None] * DEPTH + depth[None, :])
    tl.store(x + side[:, None] * SIDE + side[None, :], tl.dot(tile, tl.trans(tile)))


def test_too_little_shared_memory_is_stored_with_its_message(client, gpu):
    gpu.utils.get_device_properties = lambda device: {"max_shared_mem": 4096}
    # Triton asks each device for its memory once.
    gpu.get_current_device = lambda: 7
    tunedb.triton.install(client)
    depths = [triton.Config({"SIDE": 32, "DEPTH": depth}) for depth in (128, 16)]

    triton.autotune(depths, key=[])(square)[(1,)](Tensor(32, 128, dtype="float16"))

    failure, _ = client.records()
    assert "OutOfResources: out of resource: shared memory" in failure.error_text
    assert gpu.launches[-1].constants["DEPTH"] == 16


def test_if_all_configs_fail_the_first_is_launched_and_shows_why(client):
    for _ in range(2):
        with pytest.raises(CompileTimeAssertionFailure, match="the block is too large"):
            pod(client, autotuned([TOO_LARGE, 2 * TOO_LARGE]))

    assert [record.status for record in client.records()] == ["failed"] * 2


def test_failures_are_tried_again_if_nothing_else_works(client):
    pod(client, millis=dict.fromkeys(BLOCKS, math.inf))

    assert pod(client) == (ALL, 64)
    assert pod(client) == ([], 64)


def test_a_custom_benchmark_may_give_one_number(client):
    def do_bench(run, quantiles):
        return triton.runtime.driver.active.do_bench(run)[0]

    blocks = [*BLOCKS, TOO_LARGE]
    assert pod(client, autotuned(blocks, do_bench=do_bench)) == (ALL, 64)
    assert pod(client, autotuned(blocks, do_bench=do_bench)) == ([], 64)
    assert next(client.records()).costs == [0.004]


def test_only_the_callers_own_configs_are_launched(client):
    def with_hooks(calls):
        def set_block_shape(arguments):
            calls.append(arguments["BLOCK"])

        return triton.autotune(configs(pre_hook=set_block_shape), key=["width"])(fill)

    pod(client, with_hooks([]))
    stored = next(client.records())
    stranger = {**stored.config, "ir_override": "/nowhere/kernel.ptx"}
    client.submit(stored.workload_id, stranger, 1e-9, code=stored.code, toolchain=stored.toolchain)
    calls = []
    kernel = with_hooks(calls)

    assert pod(client, kernel) == ([], 64)
    assert kernel.best_config is kernel.configs[2]
    assert calls == [64]
    assert stored.config["pre_hook"] == "set_block_shape"


def test_configs_that_differ_only_in_their_hooks_are_kept_apart(client):
    def kernel():
        millis = {}
        hooks = [lambda _: millis.update({64: 2.0}), lambda _: millis.update({64: 1.0})]
        hooked = [triton.Config({"BLOCK": 64}, pre_hook=hook) for hook in hooks]
        return triton.autotune(hooked, key=["width"])(fill), millis

    for expected_trials in ([64, 64], []):
        tuner, millis = kernel()
        assert pod(client, tuner, millis=millis).timed == expected_trials
        assert tuner.best_config is tuner.configs[1]


def test_the_users_pruning_comes_first(client):
    def small_only(configs, named_args, **_):
        return [config for config in configs if config.kwargs["BLOCK"] < 64]

    pod(client)

    assert pod(client, autotuned(prune_configs_by={"early_config_prune": small_only})) == ([], 32)


def test_a_hit_zeroes_arguments_as_a_tuning_run_does(client):
    pod(client)
    x = Tensor(4096, 16)

    assert pod(client, autotuned(reset_to_zero=["x"]), x=x).timed == []
    assert x.times_zeroed == 1


def test_if_every_config_is_banned_it_says_so(client):
    for block in BLOCKS:
        ban(client, block)

    with pytest.warns(tunedb.TunedbWarning, match="every config of fill is banned"):
        assert pod(client) == ([], 16)


def test_a_job_keeps_its_winner_whatever_is_stored_later(client):
    pod(client)
    ban(client, 64)

    assert launch(autotuned()) == ([], 64)
    assert pod(client) == ([], 128)


def test_a_rank_with_another_length_takes_the_jobs_choice(client):
    pod(client)

    assert launch(length=100, millis=REVERSED) == ([], 64)


def test_ranks_that_pruned_the_jobs_choice_agree_among_themselves(client):
    def no_longer_than_input(configs, named_args, **_):
        return [config for config in configs if config.kwargs["BLOCK"] <= named_args["length"]]

    def kernel():
        return autotuned(prune_configs_by={"early_config_prune": no_longer_than_input})

    assert pod(client, kernel()) == (ALL, 64)
    assert launch(kernel(), length=200, millis=REVERSED) == ([], 64)
    assert launch(kernel(), length=40) == ([16, 32], 32)
    assert launch(kernel(), length=50, millis=REVERSED) == ([], 32)


@triton.jit
def tile(x, DEPTH: tl.constexpr, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK * DEPTH <= 64, "the tile is too large")
    tl.store(x + tl.arange(0, BLOCK), 1.0)


def launch_tile(gpu, depth, **options):
    """The number of trials and the launched block. Triton's key leaves out the depth."""
    gpu.millis = lambda launch: MILLIS[launch.constants["BLOCK"]]
    gpu.trials.clear()
    triton.autotune(configs(), key=[], **options)(tile)[(1,)](Tensor(64), depth)
    return len(gpu.trials), gpu.launches[-1].constants["BLOCK"]


def test_a_process_for_whose_inputs_the_jobs_choice_fails_tunes_by_itself(client, gpu):
    tunedb.triton.install(client)

    assert launch_tile(gpu, depth=1) == (3, 64)
    assert launch_tile(gpu, depth=2) == (2, 32)
    assert launch_tile(gpu, depth=4) == (1, 16)
    assert launch_tile(gpu, depth=4) == (0, 16)


def test_a_jobs_choice_that_needs_too_much_shared_memory_is_not_launched(client, gpu):
    gpu.utils.get_device_properties = lambda device: {"max_shared_mem": 12_000}
    gpu.get_current_device = lambda: 6
    gpu.millis = lambda launch: 1 / launch.constants["DEPTH"]
    tunedb.triton.install(client)
    depths = [triton.Config({"DEPTH": depth}) for depth in (128, 16)]

    for side in (16, 64):
        triton.autotune(depths, key=[])(square)[(1,)](Tensor(64, 128, dtype="float16"), side)

    assert [it.constants for it in gpu.launches if it.constants["SIDE"] == 16][-1]["DEPTH"] == 128
    assert gpu.launches[-1].constants == {"SIDE": 64, "DEPTH": 16}


def test_an_imported_winner_that_fails_on_these_inputs_is_not_launched(client, gpu, disk_cache):
    launch_tile(gpu, depth=1, cache_results=True)
    (path,) = disk_cache.glob("*/*.autotune.json")
    client.import_log(path)
    tunedb.triton.install(client)

    assert launch_tile(gpu, depth=2) == (2, 32)


def test_each_choice_is_counted_for_the_summary(client, tmp_path, monkeypatch):
    (tmp_path / "tally").touch()
    monkeypatch.setenv(tally.FILE_VARIABLE, str(tmp_path / "tally"))

    pod(client)
    pod(client)
    pod(client, autotuned([*BLOCKS, 256]))

    expected = tally.Tally(hits=1, misses=2, trials_saved=4 + 3, trials_run=4 + 2)
    assert tally.read(tmp_path / "tally") == expected


class TestSuggestions:
    def test_with_nothing_to_suggest_all_configs_are_timed(self, client):
        assert pod(client, suggestions=2) == (ALL, 64)

    @pytest.mark.parametrize(
        "elsewhere",
        [{"length": 8192}, {"device": "other"}, {"toolchain": "triton 1.0"}, {"code": "earlier"}],
        ids=lambda elsewhere: next(iter(elsewhere)),
    )
    def test_a_miss_times_only_the_best_from_elsewhere(self, client, elsewhere):
        pod(client, **elsewhere)

        assert pod(client, millis=REVERSED, suggestions=2) == ([64, 128], 128)
        assert pod(client, suggestions=2) == ([], 128)

    def test_a_pod_without_suggestions_races_the_rest(self, client):
        pod(client, length=8192)
        pod(client, millis=REVERSED, suggestions=2)

        assert pod(client, millis=REVERSED) == ([128, 16, 32], 16)
        assert pod(client) == ([], 16)

    def test_a_pod_that_allows_more_times_the_difference(self, client):
        pod(client, length=8192)
        pod(client, suggestions=1)

        assert pod(client, suggestions=2) == ([64, 128], 64)

    def test_only_the_callers_configs_count(self, client):
        pod(client, length=8192)

        assert pod(client, autotuned([16, 32, 256]), suggestions=1) == ([32], 32)

    def test_fewer_suggestions_than_allowed_are_enough(self, client):
        pod(client, autotuned([32, 64]), length=8192)

        assert pod(client, suggestions=3) == ([64, 32], 64)
        assert pod(client, suggestions=3) == ([], 64)

    def test_if_all_suggestions_fail_the_rest_are_timed(self, client):
        pod(client, length=8192)

        failing = {**MILLIS, 64: math.inf}
        assert pod(client, millis=failing, suggestions=1) == ([64, 16, 32, 128], 128)

    @pytest.mark.parametrize("count", [-1, 1.5, "2"])
    def test_a_bad_number_is_refused(self, client, count):
        with pytest.raises(tunedb.InvalidArgument, match="suggestions must be a whole number"):
            tunedb.triton.install(client, suggestions=count)
