"""Triton's interpreter computes results on the CPU, so outputs can be compared.

Only the times are invented. The interpreter is chosen when Triton is imported, so each case runs in
processes of its own.
"""

import json

import pytest

import tunedb
from support import finish, start_python

KERNELS = """
import json, os, sys

import torch
import triton
import triton.language as tl

favourite = None
launched = []
timed = []


def do_bench(run, quantiles):
    run()
    timed.append(launched[-1])
    return [1.0 if launched[-1] == favourite else 2.0] * 3


@triton.autotune(
    [triton.Config({"BLOCK": block}) for block in (16, 32, 64, 128)],
    key=[],
    restore_value=["x"],
    reset_to_zero=["total"],
    do_bench=do_bench,
)
@triton.jit
def double_and_sum(x, total, length, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets, mask=offsets < length, other=0.0)
    tl.store(x + offsets, 2 * values, mask=offsets < length)
    tl.atomic_add(total, tl.sum(values))


def compute(length):
    def grid(meta):
        launched.append(meta["BLOCK"])
        return (triton.cdiv(length, meta["BLOCK"]),)

    torch.manual_seed(0)
    x = torch.randn(length)
    # Triton's own tuning leaves this at zero before the real launch.
    total = torch.full([1], 1000.0)
    before = x.clone()
    double_and_sum[grid](x, total, length)
    assert torch.equal(x, 2 * before)
    assert torch.allclose(total, before.sum(), atol=1e-3)
    return {"timed": len(timed), "launched": launched[-1], "total": total.item()}
"""

POD = """
favourite = int(sys.argv[1])
if sys.argv[2:]:
    import tunedb.triton
    tunedb.triton.install(sys.argv[2], strict=True)
print(json.dumps(compute(1000)))
"""

RANK = """
import torch.distributed as distributed

import tunedb.triton

distributed.init_process_group("gloo")
rank = distributed.get_rank()
favourite = 16 << rank
if sys.argv[1] == "machines":
    os.environ["TUNEDB_JOB_FILE"] = f"{__file__}.job{rank}"
tunedb.triton.install(strict=True)


def do_bench_together(run, quantiles):
    # No rank may choose before all have missed.
    if not timed:
        distributed.barrier()
    return do_bench(run, quantiles)


double_and_sum.do_bench = do_bench_together
results = [None] * 4
distributed.all_gather_object(results, compute(1000 + rank))
if rank == 0:
    print(json.dumps(results))
distributed.destroy_process_group()
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")

    def run(ending, *arguments, launcher=()):
        program = tmp_path / "program.py"
        program.write_text(KERNELS + ending)
        return json.loads(finish(start_python(*launcher, program, *arguments)).output)

    return run


def test_a_second_process_times_nothing_and_computes_the_same_bits(run, server, client):
    alone = run(POD, 64)
    cold = run(POD, 64, server.address)
    warm = run(POD, 16, server.address)

    assert (alone["timed"], alone["launched"]) == (4, 64)
    assert cold == alone
    assert warm == {**alone, "timed": 0}
    places = {(record.device, record.toolchain.split()[-1]) for record in client.records()}
    assert places == {(tunedb.local_device(), "interpreter")}


@pytest.mark.parametrize("layout", ["one machine", "machines"])
def test_four_cold_ranks_agree_though_each_finds_another_winner(run, server, monkeypatch, layout):
    """As "machines", the ranks share no file, and so agree through the process group alone."""
    monkeypatch.setenv("TUNEDB_SERVER", server.address)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=4", "--rdzv-backend=c10d"]
    loopback = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]

    results = run(RANK, layout, launcher=[*torchrun, *loopback])

    assert [result["timed"] for result in results] == [4] * 4
    assert len({result["launched"] for result in results}) == 1
