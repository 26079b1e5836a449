"""Tokens, TLS and several addresses."""

import os
import pickle
import signal
import subprocess

import pytest

import tunedb
from support import DATA, Server, make_token

GEMM = ["gemm", 64]
LOG = DATA / "autotvm" / "tuned.json.log"


def certify(folder, name, *signed_by):
    key, certificate = folder / f"{name}.key", folder / f"{name}.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
    if signed_by:
        command += ["-CA", signed_by[0], "-CAkey", signed_by[1], "-addext", "subjectAltName=IP:127.0.0.1"]
        command += ["-addext", "basicConstraints=CA:FALSE"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], capture_output=True, check=True)
    return certificate, key


@pytest.fixture
def start(tmp_path):
    """Starts servers that share one database."""
    servers = []

    def start(*flags):
        servers.append(Server(tmp_path, *flags))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


def test_every_kind_of_call_carries_the_token(tmp_path, start, monkeypatch):
    reader, writer = make_token(tmp_path, "read"), make_token(tmp_path, "write")
    server = start()
    client = pickle.loads(pickle.dumps(tunedb.Client(server.address, token=f"{writer}\n", device="box", timeout=60)))

    assert client.import_log(LOG).added == 126
    client.export_log(tmp_path / "out.log", "autotvm")
    client.submit(GEMM, {"tile": 4}, 0.5)
    token_id = client.best(GEMM).record.token_id
    assert len(list(client.records(token_id=token_id))) == 127
    assert not list(client.records(token_id="0" * 12))
    assert writer not in repr(client) + repr(client._connection.endpoint)

    with pytest.raises(tunedb.PermissionDenied, match="needs a token"):
        tunedb.Client(server.address).best(GEMM)
    monkeypatch.setenv("TUNEDB_TOKEN", reader)
    assert tunedb.Client(server.address, device="box").best(GEMM).config == {"tile": 4}


@pytest.mark.filterwarnings("ignore::tunedb.TunedbWarning")
def test_records_that_a_token_may_not_write_wait_for_one_that_may(tmp_path, start):
    reader, writer = make_token(tmp_path, "read"), make_token(tmp_path, "write")
    client = tunedb.Client(start().address, token=reader, device="box", timeout=60)
    client.submit(GEMM, {"tile": 4}, 0.5)
    with pytest.raises(tunedb.PermissionDenied, match="role write"):
        client.flush()

    client.replace(token=writer).flush()

    assert client.best(GEMM).config == {"tile": 4}


def test_tls_with_a_client_certificate(tmp_path, start, monkeypatch):
    authority = certify(tmp_path, "ca")
    own, worker = certify(tmp_path, "server", *authority), certify(tmp_path, "worker", *authority)
    server = start("--tls-cert", own[0], "--tls-key", own[1], "--tls-client-ca", authority[0])
    client = tunedb.Client(server.address, ca_cert=authority[0], client_cert=worker[0], client_key=worker[1])

    assert client.address == f"https://{server.address}"
    assert client.import_log(LOG).added == 126
    for lacking in ({"client_cert": None, "client_key": None}, {"ca_cert": certify(tmp_path, "other")[0]}):
        with pytest.raises(tunedb.Unavailable):
            client.replace(strict=True, **lacking).best(GEMM)
    monkeypatch.setenv("TUNEDB_CA_CERT", str(worker[1]))
    with pytest.raises(tunedb.InvalidArgument, match=r"worker\.key is not a certificate"):
        tunedb.Client(server.address)


def test_calls_go_on_when_servers_die_or_freeze(tmp_path, start):
    servers = [start() for _ in range(4)]
    client = tunedb.Client(", ".join(server.address for server in servers), device="box", strict=True, timeout=60)
    assert not client.best(GEMM)

    servers[0].kill()
    assert client.import_log(LOG).added == 126
    servers[1].kill()
    client.export_log(tmp_path / "out.log", "autotvm")
    assert (tmp_path / "out.log").read_bytes() == LOG.read_bytes()
    os.kill(servers[2]._process.pid, signal.SIGSTOP)
    client.submit(GEMM, {"tile": 4}, 0.5)
    assert client.best(GEMM).config == {"tile": 4}

    servers[3].kill()
    with pytest.raises(tunedb.Unavailable) as raised:
        client.best(GEMM)
    assert all(server.address in str(raised.value) for server in servers)
