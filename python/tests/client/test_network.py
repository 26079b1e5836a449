"""Proxy variables, nginx, slow links and large replies."""

import json
import os
import socket
import threading

import pytest

import tunedb
from relays import SlowLink, nginx
from support import python_command, run_script, stored, wait_until

LOOK_UP = "import sys, tunedb; print(tunedb.Client(sys.argv[1], timeout=5).best('gemm').miss)"


@pytest.fixture
def proxy(monkeypatch):
    """A proxy that hangs up. Gives its address, and the first line of each request."""
    for name in ("no_proxy", "no_grpc_proxy", "grpc_proxy"):
        monkeypatch.delenv(name, raising=False)
    requests = []

    def answer_once():
        connection, _ = listener.accept()
        with connection:
            requests.append(connection.recv(1000).decode().splitlines()[:1])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=answer_once)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", requests
        socket.create_connection(listener.getsockname()).close()
        thread.join()


@pytest.mark.parametrize("variable", ["http_proxy", "https_proxy"])
def test_the_webs_proxy_is_not_used(server, proxy, variable, monkeypatch):
    address, requests = proxy
    monkeypatch.setenv(variable, address)
    assert run_script(LOOK_UP, server.address).output == "never_tried\n"
    assert requests == []


def test_grpcs_own_proxy_is_used(server, proxy, monkeypatch):
    address, requests = proxy
    monkeypatch.setenv("grpc_proxy", address)
    assert run_script(LOOK_UP, server.address).output == "unreachable\n"
    assert requests == [[f"CONNECT {server.address} HTTP/1.1"]]


@pytest.mark.filterwarnings("ignore::tunedb.TunedbWarning")
def test_a_watch_resumes_when_nginx_cuts_it_off(server, client, tmp_path):
    def submit_after_the_cut():
        wait_until(lambda: "timed out" in (tmp_path / "nginx.log").read_text())
        client.submit("gemm", 1, 0.1)

    with nginx(tmp_path, server.address, "grpc_read_timeout 1s;") as address:
        changes = tunedb.Client(address).watch()
        threading.Thread(target=submit_after_the_cut).start()
        assert next(changes).record.config == 1


@pytest.mark.filterwarnings("ignore::tunedb.TunedbWarning")
def test_only_a_record_above_nginxs_limit_is_set_aside(server, tmp_path):
    small = [f"{number:01000}" for number in range(300)]
    large = "x" * 150_000
    with nginx(tmp_path, server.address, "client_max_body_size 100k;") as address:
        client = tunedb.Client(address, device="box", timeout=60)
        for config in [large, *small]:
            client.submit("gemm", config, 0.1)
        sent = client.flush()

    assert (sent.added, sent.refused) == (300, 1)
    assert "client_max_body_size" in sent.problems[0]
    assert python_command("drain", "--refused", "--to", server.address)["added"] == 1
    assert stored(server) == [*small, large]


def test_an_upload_to_several_servers_outlasts_their_pings(server, tmp_path):
    record = {"tunedb": 1, "tuner": "t", "key": 1, "label": "box", "costs": [0.1]}
    log = tmp_path / "log.jsonl"
    log.write_text(json.dumps({**record, "config": "x" * 600_000}) + "\n")
    with SlowLink(server.address, 100_000) as link:
        client = tunedb.Client(f"{link.address},{link.address}", timeout=60)
        assert client.import_log(log).added == 1


def test_a_large_reply_from_several_servers_outlasts_their_pings(server, client):
    client.submit("gemm", "x" * 400_000, 0.1)
    client.flush()
    with SlowLink(server.address, 100_000) as link:
        far = tunedb.Client(f"{link.address},{link.address}", device="box", strict=True, timeout=60)
        assert len(far.best("gemm").config) == 400_000


def test_drain_sends_a_file_that_takes_longer_than_one_call_may(server):
    script = """
        import os, sys, tunedb
        client = tunedb.Client(sys.argv[1], device="box")
        for number in range(300):
            client.submit("gemm", f"{number:01000}", 0.1)
        os._exit(0)
    """
    server.kill()
    run_script(script, server.address)
    server.start()

    with SlowLink(server.address, 150_000) as link:
        sent = python_command("drain", "--to", link.address, "--timeout", 1.5)

    assert sent["waiting"] == 0
    assert len(stored(server)) == 300


def test_a_watch_that_is_dropped_gives_its_socket_back(client):
    def descriptors():
        return len(os.listdir("/dev/fd"))  # noqa: PTH208

    client.watch()
    before = descriptors()
    for _ in range(30):
        client.watch()
    wait_until(lambda: descriptors() < before + 10, seconds=10)


def test_a_change_between_the_largest_records_fits_a_reply(client):
    def line(padding, cost):
        config = {"index": padding, "code_hash": None, "entity": [["p", "ot", "x" * padding]]}
        result = [[cost] * 100_000, 0, 1, 1]
        fields = {"input": ["llvm", "big", [], {}], "config": config, "result": result}
        return json.dumps({**fields, "version": 0.2}, separators=(",", ":"))

    client.submit(["big"], "x" * 1_048_000, [3.0] * 100_000, tuner="autotvm", target="llvm")
    client.flush()
    for padding, cost in [(800_000, 2), (10, 1)]:
        client.submit_line(line(padding, cost))
        assert client.flush().added == 1

    _, large, small = client.watch(after=0, until=client.info().revision, include_original=True)

    assert len(large.record.costs) == 100_000
    assert (large.previous.mean_cost, large.previous.costs) == (3.0, [])
    assert len(small.previous.costs) == 100_000
