"""What the adapter leaves to Helion, and how it is installed."""

import json

import helion
import helion.language as hl
import pytest
import torch

import tunedb
import tunedb.helion
from helion_pods import (
    FIRST_WINS,
    SECOND,
    SECOND_WINS,
)
from helion_stand_ins import matrices, new_kernel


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
