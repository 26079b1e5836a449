"""What a new process loads, and that the parts which load later behave as if they were there."""

import ast
import importlib
import pickle
import pkgutil
from pathlib import Path

import pytest

import tunedb
from support import run_script
from tunedb import _connection, _late, v1

# Beside the package's own late parts, these take milliseconds each.
SLOW_MODULES = ["ctypes", "hashlib", "importlib.metadata", "platform", "random", "tempfile", "uuid"]

# Its argument is an address. `loaded()` gives the modules that are new since it was last called.
PRELUDE = """
import sys
import grpc, grpc._channel
from google.protobuf.internal import builder
seen = set(sys.modules)
def loaded():
    new = sorted(set(sys.modules) - seen)
    seen.update(new)
    return new
import tunedb
client = tunedb.Client(sys.argv[1], device="box", strict=True, timeout=60)
"""


def test_a_first_lookup_loads_nothing_slow(server, client):
    client.submit("gemm", 1, 0.1)
    client.flush()
    script = "assert client.best('gemm').config == 1; print(*loaded())"

    loaded = run_script(PRELUDE + script, server.address).output.split()

    def members(package):
        return {name.split(".")[2] for name in loaded if name.startswith(f"tunedb.{package}.")}

    assert members("_client") == {"late", "lookups", "settings", "submitting"}
    services = {name for name in members("v1") if "service" in name}
    assert services == {"catalog_service_pb2", "record_service_pb2"}
    late = [f"tunedb.{module}" for module in _late._PUBLIC_NAMES]
    assert set(loaded) & {*late, *SLOW_MODULES, "tunedb._adapter"} == set()


@pytest.mark.parametrize("is_up", [True, False], ids=["server up", "server away"])
def test_looking_up_submitting_sending_and_exit_import_nothing(server, is_up):
    if not is_up:
        server.kill()
    script = """
import atexit, contextlib, time
loaded()
client = client.replace(strict=False, code="v1")
client.submit("gemm", 1, 0.1)
client.best("gemm"), client.best_many(["gemm"]), client.measured("gemm", [1])
with contextlib.suppress(tunedb.Unavailable):
    client.flush(0.1)
client.submit_line("{refused", format="tunedb")
time.sleep(1)  # The sending thread has a turn.
client.submit("gemm", 2, 0.1)
"""
    # The first function to be registered runs last.
    first = "import atexit; atexit.register(lambda: print(loaded()))"
    assert run_script(first + PRELUDE + script, server.address).output == "[]\n"


def test_a_late_method_can_first_be_used_in_a_signal_handler_and_at_exit(server):
    script = """
import atexit, signal
signal.signal(signal.SIGTERM, lambda *_: print(list(client.jobs())))
signal.raise_signal(signal.SIGTERM)
atexit.register(lambda: print(list(client.suites())))
"""
    assert run_script(PRELUDE + script, server.address).output == "[]\n[]\n"


def test_a_child_that_is_forked_during_an_import_has_nothing_left_to_import(server):
    script = """
import os, signal, threading, time
signal.alarm(30)
importing = threading.Event()
# This one takes the lock of `logging`, as a fork does.
module = "tunedb._client.fleet_workers"
def pause(frame, event, _):
    if frame.f_globals.get("__name__") == module and not importing.is_set():
        importing.set()
        time.sleep(0.5)
threading.setprofile(pause)
threading.Thread(target=lambda: client.workers).start()
assert importing.wait(30)
if os.fork() == 0:
    signal.alarm(30)
    loaded()
    for owner in (tunedb, client):
        for name in dir(owner):
            getattr(owner, name)
    tunedb.Client("h" * 300)
    print(list(client.workers()), client.check().ok, loaded(), flush=True)
    os._exit(0)
os.wait()
"""
    # Hooks for a fork run in an order that depends on what was imported first.
    script = f"import tunedb{PRELUDE}{script}"
    assert run_script(script, server.address).output == "[] True []\n"


def test_a_new_process_shows_every_name_and_signature():
    run_script("""
        import inspect, tunedb
        assert set(tunedb.__all__) <= set(dir(tunedb))
        assert not hasattr(tunedb, "Absent")
        assert inspect.isfunction(tunedb.Client.ban) and tunedb.Client.ban.__doc__
        assert "client" not in inspect.signature(tunedb.Client().jobs).parameters

        class Mine(tunedb.Client):
            def suites(self):
                return super().suites

        assert Mine().suites().__func__ is tunedb.Client.suites
        from tunedb import *
        assert [globals()[name].__name__ for name in tunedb.__all__] == tunedb.__all__
    """)


def test_type_checkers_see_each_late_name_where_it_is():
    tree = ast.parse(Path(tunedb.__file__).read_text(encoding="utf-8"))
    (for_checkers,) = [node.body for node in tree.body if isinstance(node, ast.If)]
    imported = {
        node.module: tuple(alias.name for alias in node.names)
        for node in for_checkers
        if node.module
    }
    assert imported == _late._PUBLIC_NAMES


@pytest.mark.parametrize(
    "name",
    ["Device", "Exported", "Imported", "Problem", "ServerInfo", "Snapshot", "TensorDescription"],
)
def test_a_pickle_of_release_1_finds_a_value_that_has_moved(name):
    assert pickle.loads(f"ctunedb._values\n{name}\n.".encode()) is getattr(tunedb, name)


def test_every_service_is_listed():
    names = [module.name for module in pkgutil.iter_modules(v1.__path__)]
    stubs = {name: importlib.import_module(f"tunedb.v1.{name}") for name in names}
    services = {name for name, stub in stubs.items() if stub.DESCRIPTOR.services_by_name}
    assert services == {f"{name}_service_pb2" for name in _connection._SERVICES}
