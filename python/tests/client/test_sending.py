"""One bad record, a busy server or a poor file system costs no other record."""

import errno
import fcntl
import os

import pytest

import tunedb
from relays import FaultyServer
from support import python_command, stored
from tunedb import _disk

pytestmark = pytest.mark.filterwarnings("ignore::tunedb.TunedbWarning")

POISON = -1
UNSENDABLE = [
    {"trial_time": 10**400},
    {"mean_cost": 10**400},
    {"timestamp": 10**400},
    {"error_no": 2**70},
    {"error": 7},
    {"workload_name": "\ud800"},
    {"device": "\ud800"},
    {"toolchain": 3},
    {"tuner": ["a"]},
    {"variant": {}},
]


def has_poison(request):
    return any(item.fields.config_json == str(POISON) for item in request.items)


def submit_all(address, configs, **keywords):
    client = tunedb.Client(address, device="box", timeout=60)
    for config in configs:
        client.submit("gemm", config, 0.1, **keywords)
    return client


def test_values_that_cannot_be_sent_are_set_aside_alone(server, client):
    for config, keywords in enumerate(UNSENDABLE):
        client.submit("gemm", POISON, 0.1, **keywords)
        client.submit("gemm", config, 0.1)

    sent = client.flush()

    assert (sent.added, sent.refused) == (len(UNSENDABLE), len(UNSENDABLE))
    assert stored(server) == list(range(len(UNSENDABLE)))
    assert python_command("drain", "--refused", status=3)["refused"] == len(UNSENDABLE)


def test_drain_gets_past_such_a_value_in_a_file_of_release_1(server, spool):
    header = 'H{"source":"s","worker":"w","device":"box","format":"","variant":"","context":""}\n'
    entry = 'J{{"tuner":"custom","config":{},"key":"gemm","costs":[0.1],"trial_time":{}}}\n'
    file = spool / server.address / "01700000000000000000-0123456789ab.spool"
    file.parent.mkdir(parents=True)
    file.write_text(header + entry.format(POISON, 10**400) + entry.format(1, 2))

    sent = python_command("drain", status=3)

    assert (sent["added"], sent["refused"], sent["waiting"]) == (1, 1, 0)


@pytest.mark.parametrize("place", [0, 20, 40])
@pytest.mark.parametrize("code", ["INVALID_ARGUMENT", "INTERNAL"])
def test_a_record_that_fails_its_whole_call_is_set_aside_alone(server, code, place):
    configs = list(range(40))
    configs.insert(place, POISON)
    with FaultyServer(server.address, lambda sent: has_poison(sent) and (code, "BAD")) as faulty:
        client = submit_all(faulty.address, configs)
        sent = client.flush()

    assert (sent.added, sent.refused) == (40, 1)
    assert stored(server) == list(range(40))


def test_a_server_that_fails_on_everything_has_no_record_set_aside(server):
    with FaultyServer(server.address, lambda _: ("INTERNAL", "INTERNAL")) as faulty:
        client = submit_all(faulty.address, range(500))
        for _ in range(2):
            with pytest.raises(tunedb.Error, match="500 unsent records wait"):
                client.flush()
        assert faulty.submits < 250

        faulty.fault = lambda _: None
        assert client.flush() == tunedb.Delivery(added=500)


def test_refused_settings_cost_no_call_for_each_record(server):
    with FaultyServer(server.address, lambda _: ("INVALID_ARGUMENT", "BAD")) as faulty:
        assert submit_all(faulty.address, range(200)).flush().refused == 200
        assert faulty.submits < 20


@pytest.mark.parametrize(
    "failure",
    [
        ("OUT_OF_RANGE", ""),
        ("INVALID_ARGUMENT", "INVALID_FIELD"),
        ("RESOURCE_EXHAUSTED", ""),
        ("UNAVAILABLE", "OVERLOADED"),
    ],
    ids=lambda failure: failure[0],
)
def test_a_batch_that_is_too_large_goes_in_parts(server, failure):
    with FaultyServer(server.address, lambda sent: sent.ByteSize() > 60_000 and failure) as faulty:
        client = submit_all(faulty.address, [f"{number:01000}" for number in range(200)])
        assert client.flush() == tunedb.Delivery(added=200)


@pytest.mark.parametrize(
    "failure", [("PERMISSION_DENIED", "ROLE_TOO_LOW"), ("UNAVAILABLE", "OVERLOADED")], ids=str
)
def test_lookups_do_not_resend_what_was_just_turned_away(server, spool, failure):
    with FaultyServer(server.address, lambda _: failure) as faulty:
        client = tunedb.Client(faulty.address, device="box", strict=True, timeout=60)
        for config in range(60):
            client.submit("gemm", config, 0.1)
            assert not client.best("gemm")
        assert faulty.submits < 20
        assert len(list(spool.rglob("*.spool"))) == 2

        faulty.fault = lambda _: None
        assert client.flush() == tunedb.Delivery(added=60)


def test_a_file_that_is_cut_off_keeps_only_what_the_server_lacks(server):
    def fault(request):
        return request.device == "later" and ("UNAVAILABLE", "STOPPING")

    with FaultyServer(server.address, fault) as faulty:
        client = submit_all(faulty.address, [1, 2])
        client.submit("gemm", POISON, 0.1, timestamp="noon")
        client.submit("gemm", 3, 0.1, device="later")
        with pytest.raises(tunedb.Unavailable):
            client.flush(timeout=1)

        faulty.fault = lambda _: None
        sent = client.flush()

    assert (sent.added, sent.duplicates, sent.refused) == (3, 0, 1)
    assert python_command("spool")["refused"] == 1


def test_without_locks_records_go_from_memory_and_leave_no_files(client, spool, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(fcntl, "flock", no_locks)
    with pytest.warns(tunedb.TunedbWarning, match="cannot be locked"):
        for config in range(20):
            client.submit("gemm", config, 0.1)

    assert client.flush() == tunedb.Delivery(added=20)
    assert not list(spool.rglob("*.spool"))


def test_a_long_list_of_addresses_has_a_folder_that_the_commands_understand(server):
    addresses = ",".join([server.address] * 20)
    server.kill()
    client = submit_all(addresses, [1])
    with pytest.raises(tunedb.Unavailable, match="1 unsent record waits"):
        client.flush(timeout=0.1)

    assert python_command("spool")["server"] == addresses
    server.start()
    python_command("drain")
    client.flush()
    assert stored(server) == [1]


def test_a_sync_reaches_the_drive_where_that_takes_a_call_of_its_own(tmp_path, monkeypatch):
    commands = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: commands.append(command))
    with (tmp_path / "file").open("wb") as file:
        _disk.sync(file)
    assert commands == [51]
