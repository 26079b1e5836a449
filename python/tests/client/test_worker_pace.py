"""How often an idle worker calls the server, on a clock that only its sleeps move."""

import types
from unittest import mock

import pytest

import tunedb
from tunedb._worker import loop


def idle_for(seconds, monkeypatch, client, *, timeout, register=lambda: None):
    clock = types.SimpleNamespace(now=0.0, monotonic=lambda: clock.now)

    def sleep(duration):
        clock.now += duration
        if clock.now >= seconds:
            raise KeyboardInterrupt

    clock.sleep = sleep
    monkeypatch.setattr(loop, "time", clock)
    monkeypatch.setattr(loop, "own_worker", mock.Mock())
    with pytest.raises(KeyboardInterrupt):
        loop.Loop(client, {"mine": "a:b"}, register, 8, timeout).run(until_idle=False)


@pytest.fixture
def idle_client():
    return mock.Mock(**{"lease_job.return_value": None, "create_jobs_from_misses.return_value": []})


@pytest.mark.parametrize(("timeout", "heartbeats"), [(8, 300), (60, 38), (600, 4)])
def test_an_idle_worker_writes_as_often_as_its_timeout_needs(
    monkeypatch, idle_client, timeout, heartbeats
):
    idle_for(600, monkeypatch, idle_client, timeout=timeout)
    assert idle_client.lease_job.call_count == 300
    assert idle_client.heartbeat.call_count == heartbeats
    assert idle_client.create_jobs_from_misses.call_count == heartbeats


def test_a_removed_worker_registers_again_at_its_next_poll(monkeypatch, idle_client):
    removed = tunedb.NotFound("worker: none is registered")
    idle_client.heartbeat.side_effect = [[], removed]
    idle_client.lease_job.side_effect = [removed, None]
    register = mock.Mock()
    idle_for(4, monkeypatch, idle_client, timeout=600, register=register)
    register.assert_called_once()
