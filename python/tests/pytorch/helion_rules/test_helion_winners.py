"""What a search stores, and which winner a kernel then gets."""

import helion
import helion.language as hl
import pytest
import torch

import tunedb
import tunedb.helion
from helion_pods import FIRST, FIRST_WINS, NO_SEARCH, SECOND, SECOND_WINS, THIRD
from helion_stand_ins import matrices, new_kernel
from tunedb._run import tally
from tunedb.helion import _search


def test_a_record_names_its_kernel_sizes_card_versions_and_time(new_pod, client):
    new_pod().run(SECOND_WINS)

    (record,) = client.records()
    workload = client.workload(record.workload_id)
    matrix = ["float32", [16, 16], [16, 1]]
    assert workload.key == ["add", [matrix, matrix], {"effort": "full"}]
    assert [tensor.shape for tensor in workload.tensors] == [[16, 16], [16, 16]]
    assert (record.config, record.mean_cost) == ({"block_sizes": SECOND}, pytest.approx(0.5))
    assert record.device == "NVIDIA H100 80GB HBM3"
    assert f"torch {torch.__version__}" in record.toolchain
    assert record.toolchain.startswith("helion 1.")
    assert "triton 3." in record.toolchain


def test_a_hit_writes_nothing_and_nor_does_importing_the_caches(new_pod, client, server):
    first, second = new_pod(), new_pod()
    first.run(FIRST_WINS)
    client.flush()
    revision = client.info().revision

    assert second.run(NO_SEARCH) == FIRST
    assert client.flush() == tunedb.Delivery()
    assert client.info().revision == revision

    (report,) = server.cli("import", first.folder, second.folder)
    assert (report["added"], report["duplicates"]) == (0, 2)


@pytest.mark.parametrize("has_time", [True, False])
def test_a_retune_replaces_a_faster_winner_and_its_local_files(
    new_pod, client, monkeypatch, has_time
):
    stale = new_pod()
    stale.run(FIRST_WINS)

    with monkeypatch.context() as patch:
        patch.setenv("HELION_FORCE_AUTOTUNE", "1")
        if not has_time:
            patch.setattr(_search.Search, "_add_report", lambda *_: None)
        assert new_pod().run(SECOND_WINS) == SECOND

    assert new_pod().run(NO_SEARCH) == SECOND
    assert stale.run(NO_SEARCH) == SECOND
    best = client.best(next(client.records()).workload_id)
    assert best.record.config == {"block_sizes": SECOND}
    assert best.record.status == ("timed" if has_time else "untimed")


def test_a_job_keeps_its_choice_until_it_retunes_by_itself(new_pod, client):
    new_pod().run(FIRST_WINS)
    new_pod().start(SECOND_WINS)

    def choice(force=False):
        return new_kernel().autotune(matrices(), force=force).block_sizes

    assert choice() == FIRST
    (record,) = client.records()
    client.ban(record.workload_id, record.config, "too late for this job")
    assert choice() == FIRST
    client.unban(record.workload_id, record.config)
    assert choice(force=True) == SECOND
    assert choice() == SECOND


@pytest.mark.parametrize(
    "limit",
    [
        {"autotune_effort": "quick"},
        {"autotune_max_generations": 1},
        {"autotune_budget_seconds": 600},
    ],
)
def test_a_short_search_never_answers_a_full_one_but_the_reverse_will_do(new_pod, limit):
    pod = new_pod()
    pod.run(FIRST_WINS, **limit)
    assert new_pod().run(NO_SEARCH, **limit) == FIRST

    assert pod.run(SECOND_WINS) == SECOND
    assert new_pod().run(NO_SEARCH, **limit) == SECOND

    new_pod().run([0.9, 0.9, 0.8], force=True, **limit)
    assert new_pod().run(NO_SEARCH, **limit) == THIRD
    assert new_pod().run(NO_SEARCH) == SECOND


def test_helions_own_search_counts_as_full_unless_a_keyword_shortens_it(
    new_pod, client, monkeypatch
):
    own_search = helion.autotuner.LFBOTreeSearch
    new_pod().run(FIRST_WINS)
    new_pod().start(NO_SEARCH)
    monkeypatch.setattr(helion.autotuner, "LFBOTreeSearch", own_search)
    monkeypatch.setenv("HELION_ASSERT_CACHE_HIT", "1")

    assert new_kernel().autotune(matrices(), force=False).block_sizes == FIRST
    assert client.misses() == []
    with pytest.raises(helion.exc.CacheAssertionError):
        new_kernel().autotune(matrices(32), force=False, max_generations=1)
    assert {"effort": "full", "max_generations": 1} in [miss.key[2] for miss in client.misses()]


def test_helions_own_search_starts_from_suggestions_and_skips_bans(new_pod, client, monkeypatch):
    own_search = helion.autotuner.LFBOTreeSearch
    new_pod().run(FIRST_WINS)
    kernel = new_kernel(autotune_effort="quick", autotune_max_generations=1)
    default = kernel.bind(matrices(32)).config_spec.default_config()
    client.ban(config=default.config, name="add", reason="wrong results")
    stopwatch = new_pod().start([0.1] + [0.2] * 1000, suggestions=1)
    monkeypatch.setattr(helion.autotuner, "LFBOTreeSearch", own_search)

    config = kernel.autotune(matrices(32), force=False)

    # But for the ban, Helion would time its default config in the same first round.
    assert stopwatch.configs[0] == config.block_sizes == FIRST
    assert default.block_sizes not in stopwatch.configs[:2]


def test_another_shapes_winner_seeds_a_search(new_pod):
    new_pod().run([0.3, 0.2, 0.1])
    pod = new_pod()

    pod.run(FIRST_WINS, arguments=matrices(32), options={"suggestions": 1})

    assert pod.timed == [THIRD, FIRST, SECOND]


@pytest.mark.parametrize("count", [-1, 1.5, "2"])
def test_a_bad_number_of_suggestions_is_refused(client, count):
    with pytest.raises(tunedb.InvalidArgument, match="suggestions must be a whole number"):
        tunedb.helion.install(client, suggestions=count)


def test_ranks_agree_though_their_sizes_give_helion_other_starting_points(new_pod):
    def choice(rows, start):
        kernel = new_kernel(static_shapes=False)
        # On a GPU, Helion's heuristics make these from the sizes of the first call.
        spec = kernel.bind(matrices(rows)).config_spec
        spec.compiler_seed_configs = [helion.Config(block_sizes=start)]
        return kernel.autotune(matrices(rows), force=False).block_sizes

    stopwatch = new_pod().start(FIRST_WINS)
    assert choice(100, [8, 8]) == FIRST
    stopwatch.times += SECOND_WINS
    assert choice(1000, [16, 8]) == FIRST


def test_two_kernels_of_one_name_choose_apart_under_the_users_code(new_pod):
    stopwatch = new_pod().start(FIRST_WINS, code="one commit")
    assert new_kernel().autotune(matrices(), force=False).block_sizes == FIRST

    stopwatch.times += SECOND_WINS
    assert new_kernel(with_one_load()).autotune(matrices(), force=False).block_sizes == SECOND


def with_one_load():
    def add(x, y):
        out = torch.empty_like(x)
        for tile in hl.tile(x.size()):
            out[tile] = x[tile] + 1
        return out

    return add


def test_a_hit_saves_trials_only_if_helion_had_no_file(new_pod, tmp_path, monkeypatch):
    new_pod().run(FIRST_WINS)
    (tmp_path / "tally").touch()
    monkeypatch.setenv(tally.FILE_VARIABLE, str(tmp_path / "tally"))
    pod = new_pod()

    pod.run(NO_SEARCH)
    pod.run(NO_SEARCH)

    counted = tally.read(tmp_path / "tally")
    assert (counted.hits, counted.trials_saved) == (2, len(FIRST_WINS))
