"""Holds the server's tags and defaults to the TVM that is installed. Each TVM's tests run it."""

import tvm

# TVM fills in these from the machine that it runs on, so they are given.
FROM_MACHINE = {
    "cuda": {"arch": "sm_75"},
    "llvm": {"mtriple": "x86_64-linux-gnu"},
    "nvptx": {"mcpu": "sm_75"},
    "rocm": {"mcpu": "gfx90a"},
}
# These are for TVM's own tests and examples.
NOT_HARDWARE = {"example_target_hook", "test"}


def not_found(client, short_targets):
    """Stores a record under each target as TVM spells it out. Gives those that then miss it."""
    for index, short in enumerate(short_targets):
        client.submit(["kernel", index], {}, 0.001, target=tvm.target.Target(short))
    missed = []
    for index, short in enumerate(short_targets):
        key = ["kernel", index]
        is_best = client.best(key, target=short).match == "exact"
        is_listed = any(client.records(workload=key, target=short))
        if not (is_best and is_listed):
            missed.append(short)
    return missed


def check_tags(client):
    tags = [str(tag) for tag in tvm.target.list_tags()]
    assert len(tags) > 250
    assert not_found(client, tags) == []


def check_defaults(client):
    kinds = {str(kind) for kind in tvm.target.Target.list_kinds()} - NOT_HARDWARE
    assert {"opencl", "webgpu"} < kinds
    targets = [{"kind": kind, **FROM_MACHINE.get(kind, {})} for kind in sorted(kinds)]
    assert not_found(client, targets) == []
