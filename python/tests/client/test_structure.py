"""The package's shape: a core that names no tuner, and adapters that use one interface."""

import ast
import re
from pathlib import Path

import pytest

import tunedb
from support import ROOT
from tunedb import _adapter, _tuners

PACKAGE = ROOT / "python" / "tunedb"
# Every public module is an adapter, except for the generated stubs.
ADAPTERS = sorted({path.stem for path in PACKAGE.glob("[!_.]*")} - {"v1", "py"})
SHARED_BY_ADAPTERS = ["_tvm"]
# Tuners that have no adapter yet must stay out of the core too.
OTHER_TUNERS = ["ansor", "tunableop", "vllm"]


def part_of(path):
    """The name of the top-level module or package that holds a file."""
    return Path(path.relative_to(PACKAGE).parts[0]).stem


def source_files(parts):
    return [path for path in sorted(PACKAGE.rglob("*.py")) if part_of(path) in parts]


def nodes(path):
    return list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))


def words_in_code(path):
    """A file's names and strings. Comments and docstrings may give a tuner as an example."""
    all_nodes = nodes(path)
    docstrings = {node.value for node in all_nodes if isinstance(node, ast.Expr)}
    for node in all_nodes:
        if node not in docstrings:
            yield from (value for _, value in ast.iter_fields(node) if isinstance(value, str))


def squeezed(text):
    """The same for `meta_schedule`, `MetaSchedule` and `Meta Schedule`."""
    return re.sub("[_ -]", "", text.lower())


def tuners_named_in(path):
    words = [squeezed(word) for word in words_in_code(path)]
    tuners = [*ADAPTERS, *OTHER_TUNERS]
    return [tuner for tuner in tuners if any(squeezed(tuner) in word for word in words)]


def package_imports(path):
    """What a file imports from the package: a top-level module, or else a name of `tunedb`."""
    for node in nodes(path):
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("tunedb") for alias in node.names), path
        elif isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            yield from (part_of(base / alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.module.startswith("tunedb"), path


CORE = {part_of(path) for path in PACKAGE.rglob("*.py")} - {*ADAPTERS, *SHARED_BY_ADAPTERS, "v1"}


def test_the_list_has_every_adapter():
    assert sorted(_tuners.BY_NAME) == ADAPTERS


def test_the_core_names_no_tuner_outside_the_list():
    named = {
        str(path.relative_to(PACKAGE)): tuners_named_in(path)
        for path in source_files(CORE)
        if tuners_named_in(path)
    }
    # `__init__.py` repeats the list for type checkers, in imports that never run.
    assert named == {"_tuners.py": ADAPTERS, "__init__.py": ADAPTERS}


def test_the_core_imports_no_adapter_code():
    for path in source_files(CORE - {"__init__"}):
        assert set(package_imports(path)).isdisjoint([*ADAPTERS, *SHARED_BY_ADAPTERS]), path


@pytest.mark.parametrize("part", [*ADAPTERS, *SHARED_BY_ADAPTERS])
def test_an_adapter_imports_only_the_interface_and_public_names(part):
    allowed = {part, "_adapter", *SHARED_BY_ADAPTERS, *tunedb.__all__}
    imported = {name for path in source_files([part]) for name in package_imports(path)}
    assert imported - allowed == set()
    assert "_adapter" in imported


@pytest.mark.parametrize("part", [*ADAPTERS, *SHARED_BY_ADAPTERS])
def test_an_adapter_does_not_reach_around_the_interface(part):
    for path in source_files([part]):
        for node in nodes(path):
            if isinstance(node, ast.Attribute) and is_a_client(node.value):
                assert node.attr in interface(), f"{path}:{node.lineno}"
                is_the_inner_client = getattr(node.value, "attr", "") == "client"
                assert not (is_the_inner_client and is_a_client(node.value.value)), path


def is_a_client(node):
    name = getattr(node, "id", None) or getattr(node, "attr", "")
    return name.endswith("client")


def interface():
    return {"client", *(name for name in vars(_adapter.TunerClient) if not name.startswith("_"))}


def test_every_method_of_the_interface_states_its_contract():
    for name in interface() - {"client"}:
        assert getattr(_adapter.TunerClient, name).__doc__, name


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_every_adapter_has_a_driver_that_runs_the_whole_suite(adapter):
    paths = list(ROOT.glob(f"python/tests/*/test_{adapter}_adapter.py"))
    assert len(paths) == 1, f"write a driver for {adapter}: see python/tests/adapter_suite.py"
    environment = paths[0].parent.name
    assert (ROOT / "python" / "envs" / f"{environment}.txt").exists()

    classes = [node for node in nodes(paths[0]) if isinstance(node, ast.ClassDef)]
    (suite,) = [node for node in classes if "AdapterSuite" in base_names(node)]
    assert suite.name.startswith("Test")
    assert len(suite.body) == 1, "it may only set its driver, and override no test"


def base_names(class_node):
    return [getattr(base, "id", "") for base in class_node.bases]
