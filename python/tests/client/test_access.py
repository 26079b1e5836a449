"""Tokens, TLS and several addresses."""

import contextlib
import pickle
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

import tunedb
from support import DATA, Server, make_token

GEMM = ["gemm", 64]
LOG = DATA / "autotvm" / "tuned.json.log"


class Identity(NamedTuple):
    certificate: Path
    key: Path


def certify(folder, name, authority=None):
    """Makes a certificate for 127.0.0.1 that `authority` signs, or else an authority's own."""
    identity = Identity(folder / f"{name}.pem", folder / f"{name}.key")
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
    command += ["-keyout", identity.key, "-out", identity.certificate]
    if authority:
        command += ["-CA", authority.certificate, "-CAkey", authority.key]
        command += ["-addext", "subjectAltName=IP:127.0.0.1"]
        command += ["-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(command, capture_output=True, check=True)
    return identity


@pytest.fixture
def start(tmp_path):
    """Starts servers that share one database."""
    with contextlib.ExitStack() as servers:
        yield lambda *flags: servers.enter_context(Server(tmp_path, *flags))


def test_every_kind_of_call_carries_the_token(tmp_path, start, monkeypatch):
    reader = make_token(tmp_path, "read")
    writer = make_token(tmp_path, "write")
    server = start()
    original = tunedb.Client(server.address, token=f"{writer}\n", device="box", timeout=60)
    client = pickle.loads(pickle.dumps(original))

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
    reader = make_token(tmp_path, "read")
    writer = make_token(tmp_path, "write")
    client = tunedb.Client(start().address, token=reader, device="box", timeout=60)
    client.submit(GEMM, {"tile": 4}, 0.5)
    with pytest.raises(tunedb.PermissionDenied, match="role write"):
        client.flush()

    client.replace(token=writer).flush()

    assert client.best(GEMM).config == {"tile": 4}


def test_tls_with_a_client_certificate(tmp_path, start, monkeypatch):
    authority = certify(tmp_path, "ca")
    own = certify(tmp_path, "server", authority)
    worker = certify(tmp_path, "worker", authority)
    own_flags = ["--tls-cert", own.certificate, "--tls-key", own.key]
    server = start(*own_flags, "--tls-client-ca", authority.certificate)
    client = tunedb.Client(
        server.address,
        ca_cert=authority.certificate,
        client_cert=worker.certificate,
        client_key=worker.key,
    )

    assert client.address == f"https://{server.address}"
    assert client.import_log(LOG).added == 126
    no_certificate = {"client_cert": None, "client_key": None}
    wrong_authority = {"ca_cert": certify(tmp_path, "other").certificate}
    for settings in (no_certificate, wrong_authority):
        with pytest.raises(tunedb.Unavailable):
            client.replace(strict=True, **settings).best(GEMM)
    monkeypatch.setenv("TUNEDB_CA_CERT", str(worker.key))
    with pytest.raises(tunedb.InvalidArgument, match=r"worker\.key is not a certificate"):
        tunedb.Client(server.address)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_tls_trusts_the_systems_authorities(tmp_path, start, variable, monkeypatch):
    folder = tmp_path / "authorities"
    folder.mkdir()
    authority = certify(folder, "ca")
    subprocess.run(["openssl", "rehash", folder], check=True)
    own = certify(tmp_path, "server", authority)
    server = start("--tls-cert", own.certificate, "--tls-key", own.key)
    client = tunedb.Client(f"https://{server.address}", timeout=60)
    with pytest.raises(tunedb.Unavailable):
        client.info()

    places = {"SSL_CERT_FILE": authority.certificate, "SSL_CERT_DIR": folder}
    monkeypatch.setenv(variable, str(places[variable]))

    assert client.info().revision == 0


def test_calls_go_on_when_servers_die_or_freeze(tmp_path, start):
    servers = [start() for _ in range(4)]
    addresses = ", ".join(server.address for server in servers)
    client = tunedb.Client(addresses, device="box", strict=True, timeout=60)
    assert not client.best(GEMM)

    servers[0].kill()
    assert client.import_log(LOG).added == 126
    servers[1].kill()
    client.export_log(tmp_path / "out.log", "autotvm")
    assert (tmp_path / "out.log").read_bytes() == LOG.read_bytes()
    servers[2].freeze()
    client.submit(GEMM, {"tile": 4}, 0.5)
    assert client.best(GEMM).config == {"tile": 4}

    servers[3].kill()
    with pytest.raises(tunedb.Unavailable) as raised:
        client.best(GEMM)
    assert all(server.address in str(raised.value) for server in servers)
