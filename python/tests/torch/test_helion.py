"""Which config a Helion kernel gets, with the real Helion and a real server in one process."""

import json
import warnings

import helion
import helion.language as hl
import pytest
import torch

import tunedb
import tunedb.helion
from adapter_suite import Stopwatch
from helion_stand_ins import BLOCK_SIZES, add, matrices, new_kernel, pretend_card, search_a_list
from support import Server, make_token
from tunedb import _job
from tunedb.helion import _search

FIRST, SECOND, THIRD = BLOCK_SIZES[:3]
FIRST_WINS = [0.1, 0.2, 0.3]
SECOND_WINS = [0.6, 0.5, 0.7]
NO_SEARCH = []


class Pod:
    """A machine with a cache folder. Each run on it is a new job with new kernels."""

    def __init__(self, folder, client, monkeypatch, card="NVIDIA H100 80GB HBM3"):
        self.folder = folder
        self.client = client
        self._monkeypatch = monkeypatch
        self._card = card

    def run(self, times, *, force=False, arguments=None, function=add, options=None, **settings):
        """Gives the kernel's block sizes. It must time exactly `times`."""
        stopwatch = self.start(times, **(options or {}))
        kernel = new_kernel(function, **settings)
        config = kernel.autotune(arguments or matrices(), force=force)
        assert stopwatch.trials_left == 0
        self.timed = stopwatch.configs
        return config.block_sizes

    def start(self, times, **options):
        _job.leave()
        tunedb.helion.uninstall()
        if self.client:
            tunedb.helion.install(self.client, **options)
        self._monkeypatch.setenv("HELION_CACHE_DIR", str(self.folder))
        pretend_card(self._monkeypatch.setattr, self._card)
        stopwatch = Stopwatch(times)
        search_a_list(self._monkeypatch.setattr, stopwatch)
        return stopwatch


@pytest.fixture
def client(server):
    """It names no device, so the adapter does."""
    return tunedb.Client(server.address, timeout=60)


@pytest.fixture
def new_pod(client, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "generated"))
    pods = []

    def new_pod(client=client, **card):
        """With no client, it runs Helion alone."""
        pods.append(Pod(tmp_path / f"pod{len(pods)}", client, monkeypatch, **card))
        return pods[-1]

    yield new_pod
    tunedb.helion.uninstall()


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


def test_a_kernel_that_filters_its_configs_gets_no_unfiltered_winner(new_pod):
    new_pod().run(FIRST_WINS)

    def not_first(config):
        return None if config.block_sizes == [1, 1] else config

    assert new_pod().run(FIRST_WINS, autotune_config_filter=not_first) == SECOND
    assert new_pod().run(NO_SEARCH, autotune_config_filter=not_first) == SECOND
    assert new_pod().run(NO_SEARCH) == FIRST


def test_cards_that_helion_calls_one_device_stay_apart_even_in_one_folder(new_pod):
    sxm, pcie = new_pod(), new_pod(card="NVIDIA H100 PCIe")
    pcie.folder = sxm.folder

    sxm.run(FIRST_WINS)
    pcie.run(SECOND_WINS)

    assert (sxm.run(NO_SEARCH), pcie.run(NO_SEARCH)) == (FIRST, SECOND)


def test_another_version_of_pytorch_searches_again(new_pod, monkeypatch):
    pod = new_pod()
    pod.run(FIRST_WINS)

    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.99.0"))

    assert pod.run(SECOND_WINS) == SECOND


def commented():
    def add(x, y):
        # One more comment.
        out = torch.empty_like(x)

        for tile in hl.tile(x.size()):
            out[tile] = x[tile] + y[tile]
        return out

    return add


def edited():
    def add(x, y):
        out = torch.empty_like(x)
        for tile in hl.tile(x.size()):
            out[tile] = x[tile] - y[tile]
        return out

    return add


def test_a_comment_keeps_the_winner_and_an_edit_does_not(new_pod):
    new_pod().run(FIRST_WINS)

    assert new_pod().run(NO_SEARCH, function=commented()) == FIRST
    assert new_pod().run(SECOND_WINS, function=edited()) == SECOND


def test_a_tiny_input_does_not_choose_for_a_kernel_with_dynamic_shapes(new_pod):
    new_pod().run(FIRST_WINS, arguments=matrices(8), static_shapes=False)

    assert new_pod().run(SECOND_WINS, arguments=matrices(1000), static_shapes=False) == SECOND
    assert new_pod().run(NO_SEARCH, arguments=matrices(900), static_shapes=False) == SECOND


def mapped(x, function):
    out = torch.empty_like(x)
    for tile in hl.tile(x.size()):
        out[tile] = function(x[tile])
    return out


def test_a_function_argument_counts_by_what_it_does(new_pod):
    x, _ = matrices()
    new_pod().run(FIRST_WINS, function=mapped, arguments=(x, lambda value: value + 1))

    assert (
        new_pod().run(NO_SEARCH, function=mapped, arguments=(x, lambda value: value + 1)) == FIRST
    )
    other = (x, lambda value: value + 2)
    assert new_pod().run(SECOND_WINS, function=mapped, arguments=other) == SECOND


def test_another_shapes_winner_seeds_a_search(new_pod):
    new_pod().run([0.3, 0.2, 0.1])
    pod = new_pod()

    pod.run(FIRST_WINS, arguments=matrices(32), options={"suggestions": 1})

    assert pod.timed == [THIRD, FIRST, SECOND]


@pytest.mark.parametrize("wrote_alone", [False, True])
def test_a_local_file_does_not_override_a_ban(new_pod, client, wrote_alone):
    pod = new_pod(None if wrote_alone else client)
    pod.run(FIRST_WINS)
    pod.client = client
    assert pod.run(NO_SEARCH) == FIRST

    client.ban(config={"block_sizes": FIRST, "num_warps": 4}, name="add", reason="wrong results")

    assert pod.run(FIRST_WINS) == SECOND
    assert FIRST not in pod.timed


def test_an_imported_file_answers_only_where_helion_would_use_it(new_pod, client, server):
    alone = new_pod(None)
    alone.run(FIRST_WINS)
    alone.run(SECOND_WINS, arguments=matrices(32))
    assert server.cli("import", alone.folder)[0]["added"] == 2

    assert new_pod().run(NO_SEARCH) == FIRST
    assert new_pod(card="NVIDIA H100 PCIe").run(NO_SEARCH, arguments=matrices(32)) == SECOND
    assert len(list(client.records())) == 2
    assert new_pod().run(SECOND_WINS, autotune_l2_flush_sweep=True) == SECOND
    assert new_pod().run(SECOND_WINS, function=edited()) == SECOND

    new_pod().run(SECOND_WINS, force=True)
    assert new_pod().run(NO_SEARCH) == SECOND


def test_an_imported_file_follows_its_label_and_its_bans(new_pod, client, server):
    pod = new_pod(None, card="NVIDIA H100 PCIe")
    pod.run(FIRST_WINS)
    server.cli("import", pod.folder, "--device", "NVIDIA H100 PCIe")
    (record,) = client.records()

    assert new_pod(card="NVIDIA H100 PCIe").run(NO_SEARCH) == FIRST
    assert new_pod().run(SECOND_WINS) == SECOND

    client.ban(record.workload_id, record.config, "wrong results")
    pod.client = client
    assert pod.run(FIRST_WINS) == SECOND


def scaled(x, factor: hl.constexpr, flag: hl.constexpr, others):
    out = torch.empty_like(x)
    hl.specialize(x.size(1))
    for tile in hl.tile(x.size()):
        out[tile] = x[tile] * factor
    return out


@pytest.mark.parametrize("origin", ["adapter", "LocalAutotuneCache", "StrictLocalAutotuneCache"])
def test_helion_alone_loads_an_export(new_pod, client, server, origin):
    kernel = {
        "function": scaled,
        "arguments": (matrices()[0], 0.5, True, [1, "it's"]),
        "static_shapes": False,
    }
    if origin == "adapter":
        new_pod().run(FIRST_WINS, **kernel)
        new_pod().run(SECOND_WINS, force=True, **kernel)
        client.flush()
    else:
        kernel["autotune_cache"] = origin
        alone = new_pod(None)
        alone.run(SECOND_WINS, **kernel)
        # The name has to be worked out again from the content.
        (file,) = alone.folder.glob("*.best_config")
        server.cli("import", file.rename(file.with_name("renamed.json")))

    target = new_pod(None)
    server.cli("export", "--format", "helion", "--best", "-o", f"{target.folder}/")

    assert target.run(NO_SEARCH, **kernel) == SECOND


@pytest.mark.parametrize(
    "values",
    [
        {"indexing": "print('hello')"},
        {"advanced_controls_file": "controls.bin"},
        {"block_sizes": [1, 2, 4]},
        {"no_such_setting": 1},
    ],
)
def test_a_config_that_is_not_the_kernels_own_is_not_used(new_pod, client, values):
    new_pod().run(FIRST_WINS)
    (record,) = client.records()
    place = {"device": record.device, "code": record.code, "toolchain": record.toolchain}
    client.submit(record.workload_id, {**record.config, **values}, 0.01, tuner="helion", **place)

    with pytest.warns(tunedb.TunedbWarning, match="is not used"):
        assert new_pod().run(SECOND_WINS) == SECOND


def test_a_users_own_cache_is_left_alone(new_pod, client, monkeypatch):
    new_pod().run(FIRST_WINS)

    assert new_pod().run(SECOND_WINS, autotune_cache="StrictLocalAutotuneCache") == SECOND

    monkeypatch.setenv("HELION_AUTOTUNE_CACHE", "RemoteAutotuneCache")
    monkeypatch.setenv("HELION_REMOTE_CACHE_BACKEND", f"{__name__}.OwnBackend")
    with pytest.warns(tunedb.TunedbWarning, match="HELION_AUTOTUNE_CACHE is RemoteAutotuneCache"):
        assert new_pod().run(SECOND_WINS) == SECOND
    (text,) = OwnBackend.files.values()
    assert json.loads(json.loads(text)["config"]) == {"block_sizes": SECOND}
    assert len(list(client.records())) == 1


class OwnBackend(helion.autotuner.RemoteCacheBackend):
    files = {}  # noqa: RUF012

    def get(self, key):
        return self.files.get(key)

    def put(self, key, data):
        self.files[key] = data


def in_a_group(x, group: hl.ProcessGroupName):
    out = torch.empty_like(x)
    for tile in hl.tile(x.size()):
        out[tile] = x[tile]
    return out


def test_a_distributed_kernel_is_left_to_helion(new_pod, client):
    distributed = torch.distributed
    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    try:
        arguments = (matrices()[0], distributed.group.WORLD.group_name)
        new_pod().run(FIRST_WINS, function=in_a_group, arguments=arguments)
        new_pod().run(FIRST_WINS)
    finally:
        distributed.destroy_process_group()

    assert [record.workload_name for record in client.records()] == ["add"]


def test_skipping_the_cache_skips_the_server_too(new_pod, client, monkeypatch):
    new_pod().run(FIRST_WINS)
    monkeypatch.setenv("HELION_SKIP_CACHE", "1")

    assert new_pod().run(SECOND_WINS) == SECOND
    assert len(list(client.records())) == 1


def test_install_reaches_older_kernels_and_the_later_settings_win(new_pod, client):
    kernel = new_kernel()
    new_pod().start(FIRST_WINS, device="first")
    tunedb.helion.install(client, device="second")

    kernel.autotune(matrices(), force=False)

    assert [record.device for record in client.records()] == ["second"]
    tunedb.helion.uninstall()
    default = helion.autotuner.cache_classes["LocalAutotuneCache"]
    assert default is helion.autotuner.LocalAutotuneCache


def test_an_unknown_helion_is_left_alone_after_a_warning(client, monkeypatch):
    monkeypatch.delitem(helion.autotuner.cache_classes, "LocalAutotuneCache")

    with pytest.warns(tunedb.TunedbWarning, match="only its local cache"):
        tunedb.helion.install(client)
    assert "LocalAutotuneCache" not in helion.autotuner.cache_classes
    with pytest.raises(KeyError):
        tunedb.helion.install(client, strict=True)


def test_with_the_server_away_the_local_cache_has_every_earlier_hit(new_pod, server):
    new_pod().run(FIRST_WINS)
    pod = new_pod()
    pod.run(NO_SEARCH)
    server.kill()

    with pytest.warns(tunedb.TunedbWarning, match="Lookups miss"):
        assert pod.run(NO_SEARCH) == FIRST


def count_warnings_of_two_kernels(pod):
    stopwatch = pod.start(FIRST_WINS)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", tunedb.TunedbWarning)
        assert new_kernel().autotune(matrices(), force=False).block_sizes == FIRST
        stopwatch.times += SECOND_WINS
        assert new_kernel(edited()).autotune(matrices(), force=False).block_sizes == SECOND
    return sum("Records wait" not in str(warning.message) for warning in caught if is_ours(warning))


def is_ours(warning):
    return warning.category is tunedb.TunedbWarning


def test_an_outage_costs_one_warning(new_pod, server):
    server.kill()

    assert count_warnings_of_two_kernels(new_pod()) == 1


def test_a_refused_token_costs_one_warning_unless_the_client_is_strict(new_pod, tmp_path):
    folder = tmp_path / "guarded"
    folder.mkdir()
    make_token(folder, "admin")
    with Server(folder) as server:
        stranger = tunedb.Client(server.address, token="unknown", timeout=60)

        assert count_warnings_of_two_kernels(new_pod(stranger)) == 1
        with pytest.raises(tunedb.PermissionDenied):
            new_pod(stranger).run(FIRST_WINS, options={"strict": True})


def test_an_error_in_a_search_passes_through_and_leaves_the_settings(new_pod, client):
    client.ban(config={"block_sizes": THIRD}, name="add", reason="wrong results")
    stopwatch = new_pod().start(FIRST_WINS)
    stopwatch.times = [0.1, "not a time"]
    kernel = new_kernel()

    with pytest.raises(TypeError):
        kernel.autotune(matrices(), force=False)

    assert kernel.settings.autotune_config_filter is None
    assert list(client.records()) == []
