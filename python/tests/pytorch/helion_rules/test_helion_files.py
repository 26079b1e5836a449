"""Helion's own files: those in its cache, imported ones and exported ones."""

import json

import helion
import helion.language as hl
import pytest
import torch

from helion_pods import (
    FIRST,
    FIRST_WINS,
    NO_SEARCH,
    SECOND,
    SECOND_WINS,
    THIRD,
    edited,
)
from helion_stand_ins import matrices
from tunedb.helion import _winner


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


def test_another_ranks_file_is_not_sent_for_this_ranks_winner(new_pod, client, monkeypatch):
    pod = new_pod()
    add_note_to = _winner.Winner.add_note_to

    def after_another_ranks_write(winner, path):
        (shared,) = pod.folder.glob("*.best_config")
        config = helion.Config(block_sizes=THIRD).to_json()
        shared.write_text(json.dumps({**json.loads(shared.read_text()), "config": config}))
        return add_note_to(winner, path)

    monkeypatch.setattr(_winner.Winner, "add_note_to", after_another_ranks_write)
    pod.run(FIRST_WINS)

    assert [record.config for record in client.records()] == [{"block_sizes": FIRST}]
    assert list(pod.folder.glob("tmp.*")) == []
