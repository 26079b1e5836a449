"""Which edits give a kernel another code. Each version is a real module in a file."""

import importlib
import itertools
import sys

import pytest

from tunedb.triton._call import Call
from tunedb.triton._code import code_of

HELPERS = """
import triton
import triton.language as tl

OFFSET = tl.constexpr(5)


@triton.jit
def shift(value):
    return value + OFFSET


@triton.jit
def unused(value):
    return value - 11
"""

KERNEL = '''
import functools
import math

import triton
import triton.language as tl

import helpers

SCALE = tl.constexpr(3)
KIND = tl.constexpr(tl.float16)
UNUSED = 12
length = 13
exp = tl.exp


@triton.jit
def double(value):
    return value * 2


@triton.jit
def relu(value):
    return tl.maximum(value, 0)


@triton.jit
def countdown(value, STEPS: tl.constexpr):
    return countdown(value, STEPS - 1) if STEPS else value


@functools.lru_cache
def is_even(number, block):
    return math.gcd(number, block) == block


def make(bias):
    @triton.autotune([triton.Config({"BLOCK": 16}), triton.Config({"BLOCK": 32})], key=["length"])
    @triton.heuristics({"EVEN": lambda args: is_even(args["length"], args["BLOCK"])})
    @triton.jit
    def kernel(x, length, ACTIVATE: tl.constexpr, EVEN: tl.constexpr, BLOCK: tl.constexpr):
        """Scales x."""
        tl.static_assert(BLOCK > 8, f"{BLOCK:>{4}} is too small, \\N{GREEK SMALL LETTER MU}")
        offsets = tl.arange(0, BLOCK)[:, None]
        value = helpers.shift(double(tl.load(x + offsets))) * SCALE + bias
        tl.store(x + offsets, ACTIVATE(exp(countdown(value, 2))).to(KIND), mask=offsets < length)

    return kernel


kernel = make(tl.constexpr(7))
argument = relu
'''


@pytest.fixture
def code_after(tmp_path, monkeypatch):
    """Gives the kernel's code after one text is replaced in the two modules."""
    versions = itertools.count()

    def code_after(old="", new=""):
        assert old in KERNEL + HELPERS
        folder = tmp_path / f"version{next(versions)}"
        folder.mkdir()
        for name, text in {"helpers": HELPERS, "kernels": KERNEL}.items():
            (folder / f"{name}.py").write_text(text.replace(old, new))
        monkeypatch.syspath_prepend(folder)
        try:
            module = importlib.import_module("kernels")
            kernel = module.kernel
            return code_of(Call(kernel, (), kernel.configs, (), {"ACTIVATE": module.argument}))
        finally:
            del sys.modules["kernels"], sys.modules["helpers"]

    return code_after


def test_the_code_is_the_same_on_every_python_and_triton(code_after):
    # Stored trials are found by this value, so a change to the hash orphans them all.
    assert code_after() == "177d2a140de5646aaea398c9dc9b5c2b"


HARMLESS = {
    "a comment above": ("import triton\n", "# Copyright\n\nimport triton\n"),
    "a comment inside": ("        offsets =", "        # Each lane's place.\n        offsets ="),
    "the docstring": ("Scales x.", "Multiplies x."),
    "no docstring": ('        """Scales x."""\n', ""),
    "layout": ("value * 2", "(\n        value*0x2\n    )"),
    "the configs": ('"BLOCK": 32', '"BLOCK": 64'),
    "an unused function": ("value - 11", "value - 1"),
    "an unused global": ("UNUSED = 12", "UNUSED = 1"),
    "a global that an argument hides": ("length = 13", "length = 1"),
}

EDITS = {
    "the body": ("offsets < length", "offsets <= length"),
    "a constant's type": ("value * 2", "value * 2.0"),
    "a callee in another module": ("value + OFFSET", "value - OFFSET"),
    "that callee's global": ("constexpr(5)", "constexpr(6)"),
    "a recursive callee": ("STEPS - 1", "STEPS // 2"),
    "a global constexpr": ("constexpr(3)", "constexpr(4)"),
    "a global type": ("tl.float16", "tl.bfloat16"),
    "an alias of Triton's function": ("exp = tl.exp", "exp = tl.exp2"),
    "a closure": ("constexpr(7)", "constexpr(8)"),
    "a function that is passed": ("maximum(value, 0)", "maximum(value, 1)"),
    "a heuristic": ('args["BLOCK"])', 'args["BLOCK"] // 2)'),
    "what a heuristic calls": ("== block", "!= block"),
    "an option of jit": ("    @triton.jit\n", '    @triton.jit(do_not_specialize=["length"])\n'),
}


@pytest.mark.parametrize("edit", HARMLESS)
def test_the_code_stays_with(code_after, edit):
    assert code_after(*HARMLESS[edit]) == code_after()


@pytest.mark.parametrize("edit", EDITS)
def test_the_code_changes_with(code_after, edit):
    assert code_after(*EDITS[edit]) != code_after()


@pytest.mark.parametrize(
    "ending",
    [
        "kernel.configs[0].kwargs['ACTIVATE'] = triton.jit(CHOSEN.fn)",
        "kernel.fn.values['EVEN'] = eval('lambda args: CHOSEN')",
        "kernel.fn.fn._unsafe_update_src('def kernel(x):\\n    CHOSEN(x)')",
        "kernel.configs[0].ir_override = __file__  # CHOSEN",
        "helpers.__name__ = CHOSEN.fn.__module__ = 'torch.kernels'\nhelpers.shift = CHOSEN\n"
        "CHOSEN.fn.__name__ = 'shift'",
        "class SCALE:\n    method = CHOSEN",
        "class Settings: pass\nSCALE = Settings()\nSCALE.function = CHOSEN",
    ],
    ids=[
        "a config",
        "no source",
        "a changed src",
        "ir_override",
        "PyTorch",
        "a class",
        "an object",
    ],
)
def test_the_code_follows_a_function_through(code_after, ending):
    def code_with(name):
        return code_after("argument = relu", f"argument = None\n{ending.replace('CHOSEN', name)}")

    assert code_with("relu") == code_with("relu")
    assert code_with("relu") != code_with("double")


def code_of_heuristic(code_after, definitions, expression):
    heuristic = f"kernel.fn.values['EVEN'] = lambda args: {expression}"
    return code_after("argument = relu", f"argument = relu\n{definitions}\n{heuristic}")


READS = {
    "a slot": ("class S: __slots__ = ['n']\nS.__call__ = id\ns = S()\ns.n = {}", "s()"),
    "a method": ("class S:\n  def f(s): return s._g()\n  def _g(s): return {}", "S().f()"),
    "a property": ("class S:\n  @property\n  def n(s): return {}\ns = S()", "s.n"),
    "a class's type": ("class S: kind = tl.int{}\ns = S()", "s.kind"),
    "parsed flags": ("import argparse\ns = argparse.Namespace(n={})", "s.n"),
    "a frozen table": ("import types\ns = types.MappingProxyType(dict(n={}))", "s['n']"),
    "a range": ("s = range({})", "args['length'] in s"),
    "a number of a library": ("import fractions\ns = fractions.Fraction({})", "s"),
    "a keyword's default": ("n = {}\nm = n\ndef f(*, n=m): return n\nm = 0", "f()"),
    "a name that a loop hides": ("n = {}", "[n for n in (1, 2)][0] + n"),
    "a global that a kernel rebinds": (
        "N = tl.constexpr({})\n@triton.jit\ndef f():\n  N = N + 1\n  return N",
        "f",
    ),
    "a kernel under a wrapper": (
        "@triton.autotune([], key=[])\n@triton.jit\ndef f(): return {}",
        "f",
    ),
}


@pytest.mark.parametrize("what", READS)
def test_the_code_changes_with_the_value_of(code_after, what):
    definitions, expression = READS[what]

    def code_with(number):
        return code_of_heuristic(code_after, definitions.format(number), expression)

    assert code_with(16) == code_with(16)
    assert code_with(16) != code_with(32)


@pytest.mark.parametrize(
    "definitions",
    [
        "class S: pass\ns = S()\ns.n, s.rank = 8, {}",
        "import types\ns = types.SimpleNamespace(n=8, rank={})",
        "import collections\ns = collections.namedtuple('S', 'n rank')(8, {})",
    ],
    ids=["an object", "a namespace", "a named tuple"],
)
def test_ranks_have_one_code_though_an_unread_setting_differs(code_after, definitions):
    codes = {code_of_heuristic(code_after, definitions.format(rank), "s.n") for rank in (0, 1)}

    assert len(codes) == 1
