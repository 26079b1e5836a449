"""Runs Inductor's real selection among choices that cost nothing to compile or to time."""

import torch
from torch._inductor import config, ir, select_algorithm
from torch._inductor.debug import DebugContext
from torch._inductor.graph import GraphLowering
from torch._inductor.virtualized import V
from torch.fx.experimental.proxy_tensor import make_fx

from tunedb import _job


class Bench:
    """Notes the tiles that Inductor compiles and times. `seconds` gives a tile's time or raises."""

    def __init__(self, seconds, *, wont_compile=None):
        self.seconds = seconds
        self.wont_compile = wont_compile or {}
        self.compiled = []
        self.timed = []


class Tiling(ir.ChoiceCaller):
    def __init__(self, tile, source, bench, input_nodes, layout):
        super().__init__(f"tiled_mm_{id(self)}", input_nodes, layout, f"TILE={tile}")
        self.tile = tile
        self.source = source
        self.bench = bench

    def hash_key(self):
        return f"{self.source}-{self.tile}"

    def precompile(self):
        self.bench.compiled.append(self.tile)
        if self.tile in self.bench.wont_compile:
            raise self.bench.wont_compile[self.tile]

    def benchmark(self, *_, out):
        self.bench.timed.append(self.tile)
        return 1000 * self.bench.seconds(self.tile)

    def output_node(self):
        return self.tile


def select(bench, tiles, *, rows=4, sources=None, local_cache=False, new_job=True, **arguments):
    """The tile that Inductor picks for a product. `sources` replaces the code of some tiles."""
    if new_job:
        _job.leave()
    graph = GraphLowering(make_fx(lambda: torch.zeros(1))())
    with V.set_graph_handler(graph), V.set_debug_handler(DebugContext()):
        operands = [
            ir.Buffer(name="left", layout=_layout(rows, 8)),
            ir.Buffer(name="right", layout=_layout(8, 2)),
        ]
        output = _layout(rows, 2)
        choices = [
            Tiling(tile, (sources or {}).get(tile, "a @ b"), bench, operands, output)
            for tile in tiles
        ]
        with config.patch(autotune_local_cache=local_cache):
            selector = select_algorithm.AlgorithmSelectorCache()
            tile, _ = selector("mm", choices, operands, output, **arguments)
    return tile


def _layout(*size):
    return ir.FixedLayout(torch.device("cpu"), torch.float32, list(size))
