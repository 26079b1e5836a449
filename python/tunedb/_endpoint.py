"""Where the servers are, and how to be let in."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from ._errors import InvalidArgument

DEFAULT_ADDRESS = "127.0.0.1:50051"

_OPTIONS = {
    # Otherwise a forked child's new channel is handed its parent's sockets.
    "grpc.use_local_subchannel_pool": 1,
    "grpc.keepalive_time_ms": 60_000,
    "grpc.http2.max_pings_without_data": 0,
}

# With another server to go to, a silent one is given up well within a call's usual timeout.
_IMPATIENT_OPTIONS = {
    "grpc.keepalive_time_ms": 2000,
    "grpc.keepalive_timeout_ms": 2000,
    "grpc.http2.ping_timeout_ms": 2000,
    # Despite its name, the time that connecting may take.
    "grpc.min_reconnect_backoff_ms": 3000,
}


@dataclass(frozen=True)
class Endpoint:
    """Everything that says how to reach the servers of one database. Clients with equal endpoints share a channel."""

    servers: tuple[str, ...]
    token: str = field(repr=False)
    ca_cert: bytes | None = field(repr=False)
    client_cert: bytes | None = field(repr=False)
    client_key: bytes | None = field(repr=False)

    @staticmethod
    def of(
        address: str | None,
        token: str | None = None,
        ca_cert: str | os.PathLike[str] | None = None,
        client_cert: str | os.PathLike[str] | None = None,
        client_key: str | os.PathLike[str] | None = None,
    ) -> Endpoint:
        """What is not given comes from the environment."""
        token = (os.environ.get("TUNEDB_TOKEN", "") if token is None else token).strip()
        if not re.fullmatch("[!-~]*", token):
            raise InvalidArgument("token: it holds a character that no token has")
        authority, certificate = (
            _pem("ca_cert", ca_cert, "CERTIFICATE"),
            _pem("client_cert", client_cert, "CERTIFICATE"),
        )
        key = _pem("client_key", client_key, "PRIVATE KEY")
        if bool(certificate) != bool(key):
            raise InvalidArgument("client_cert and client_key go together")
        address = address or os.environ.get("TUNEDB_SERVER") or DEFAULT_ADDRESS
        if "@" in address or "?" in address:
            # Not repeated, since it may hold a password.
            raise InvalidArgument("address: a server's is HOST:PORT, not a database's URL")
        servers = tuple(_spelt(part, bool(authority or certificate)) for part in address.split(",") if part.strip())
        return Endpoint(servers or (DEFAULT_ADDRESS,), token, authority, certificate, key)

    @property
    def address(self) -> str:
        return ",".join(self.servers)

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        return (("authorization", f"Bearer {self.token}"),) if self.token else ()

    def open(self, server: str) -> grpc.Channel:
        options = list({**_OPTIONS, **(_IMPATIENT_OPTIONS if len(self.servers) > 1 else {})}.items())
        target = re.sub("^https?://", "", server)
        if not server.startswith("https://"):
            return grpc.insecure_channel(target, options)
        credentials = grpc.ssl_channel_credentials(self.ca_cert, self.client_key, self.client_cert)
        return grpc.secure_channel(target, credentials, options)


def _spelt(server: str, has_certificates: bool) -> str:
    """One spelling for each server, since it names a spool folder. It says by itself whether to use TLS."""
    server = server.strip().rstrip("/")
    if has_certificates:
        return server if "://" in server else f"https://{server}"
    return re.sub("^http://", "", server)


def _pem(name: str, path: str | os.PathLike[str] | None, kind: str) -> bytes | None:
    path = path or os.environ.get(f"TUNEDB_{name.upper()}")
    if not path:
        return None
    try:
        text = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InvalidArgument(f"{name}: cannot read {path}: {error.strerror}") from None
    if f"{kind}-----".encode() not in text:
        raise InvalidArgument(f"{name}: {path} is not a {kind.lower()} in PEM format")
    return text.lstrip(b"\xef\xbb\xbf")
