"""The addresses of a database's servers, and the credentials that they ask for."""

from __future__ import annotations

import codecs
import contextlib
import functools
import os
import re
from pathlib import Path
from typing import NamedTuple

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
_FAILOVER_OPTIONS = {
    # Despite its name, this is the time that connecting may take.
    "grpc.min_reconnect_backoff_ms": 3000,
}
# These are for small calls only: a ping queues behind an upload, and proxies limit a stream's.
_IMPATIENT_OPTIONS = {
    "grpc.keepalive_time_ms": 2000,
    "grpc.keepalive_timeout_ms": 2000,
    "grpc.http2.ping_timeout_ms": 2000,
}

_IGNORED_PROXY_VARIABLES = ("https_proxy", "http_proxy")
_CERTIFICATE = re.compile(b"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)


class Endpoint(NamedTuple):
    """How to reach the servers of one database. Clients with equal endpoints share a channel."""

    servers: tuple[str, ...]
    token: str
    ca_cert: bytes | None
    client_cert: bytes | None
    client_key: bytes | None

    def __repr__(self) -> str:
        """Leaves the credentials out."""
        return f"Endpoint(servers={self.servers!r})"

    @staticmethod
    def of(
        address: str | None,
        token: str | None = None,
        ca_cert: str | os.PathLike[str] | None = None,
        client_cert: str | os.PathLike[str] | None = None,
        client_key: str | os.PathLike[str] | None = None,
    ) -> Endpoint:
        """What is not given comes from the environment."""
        token = _token(token)
        authority = _read_pem("ca_cert", ca_cert, "CERTIFICATE")
        certificate = _read_pem("client_cert", client_cert, "CERTIFICATE")
        key = _read_pem("client_key", client_key, "PRIVATE KEY")
        if bool(certificate) != bool(key):
            raise InvalidArgument("client_cert and client_key go together")
        servers = _servers(address, has_certificates=bool(authority or certificate))
        return Endpoint(servers, token, authority, certificate, key)

    @property
    def address(self) -> str:
        return ",".join(self.servers)

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        """The headers that every call carries."""
        if not self.token:
            return ()
        return (("authorization", f"Bearer {self.token}"),)

    def open(self, server: str, patient: bool) -> grpc.Channel:
        options = dict(_OPTIONS)
        if len(self.servers) > 1:
            options.update(_FAILOVER_OPTIONS)
            if not patient:
                options.update(_IMPATIENT_OPTIONS)
        # gRPC would also obey the variables that are meant for the web, even for a local server.
        options["grpc.enable_http_proxy"] = int(bool(os.environ.get("grpc_proxy")))  # noqa: SIM112
        target = re.sub("^https?://", "", server)
        if not server.startswith("https://"):
            return grpc.insecure_channel(target, list(options.items()))
        authorities = self.ca_cert or _system_authorities()
        credentials = grpc.ssl_channel_credentials(authorities, self.client_key, self.client_cert)
        return grpc.secure_channel(target, credentials, list(options.items()))


def proxy_hint(server: str) -> str:
    """What to add to a failure to reach `server`, for a user who may expect a proxy to be used."""
    is_local = re.match(r"(https://)?(localhost:|127\.|\[::1\])", server)
    ignored = [name for name in _IGNORED_PROXY_VARIABLES if os.environ.get(name)]
    if is_local or not ignored or os.environ.get("grpc_proxy"):  # noqa: SIM112
        return ""
    return f" (${ignored[0]} is not used; set $grpc_proxy to go through a proxy)"


def _system_authorities() -> bytes | None:
    """Those that OpenSSL trusts or gRPC is told to. With none, gRPC uses a bundle of its own."""
    # Loading OpenSSL takes a while, and most clients never need it.
    import ssl

    paths = ssl.get_default_verify_paths()
    files = (paths.cafile, os.environ.get("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"))
    return _read_authorities(files, paths.capath) or None


@functools.lru_cache(maxsize=None)
def _read_authorities(files: tuple[str | None, ...], folder: str | None) -> bytes:
    paths = [Path(file) for file in files if file]
    if folder:
        # OpenSSL trusts only the files that are named by a hash.
        paths += Path(folder).glob("????????.[0-9]")
    certificates: list[bytes] = []
    for path in paths:
        with contextlib.suppress(OSError):
            certificates += _CERTIFICATE.findall(path.read_bytes())
    return b"\n".join(dict.fromkeys(certificates))


def _token(given: str | None) -> str:
    token = os.environ.get("TUNEDB_TOKEN", "") if given is None else given
    token = token.strip()
    if not re.fullmatch("[!-~]*", token):
        raise InvalidArgument("token: it holds a character that no token has")
    return token


def _servers(given: str | None, has_certificates: bool) -> tuple[str, ...]:
    address = given or os.environ.get("TUNEDB_SERVER") or DEFAULT_ADDRESS
    if "@" in address or "?" in address:
        # The message leaves the address out, since it may hold a password.
        raise InvalidArgument("address: a server's is HOST:PORT, not a database's URL")
    servers = [_normalize(part, has_certificates) for part in address.split(",") if part.strip()]
    return tuple(servers or [DEFAULT_ADDRESS])


def _normalize(server: str, has_certificates: bool) -> str:
    """One spelling for each server, since it names a spool folder. It has `https://` for TLS."""
    server = server.strip().rstrip("/")
    if has_certificates:
        return server if "://" in server else f"https://{server}"
    return re.sub("^http://", "", server)


def _read_pem(name: str, path: str | os.PathLike[str] | None, kind: str) -> bytes | None:
    path = path or os.environ.get(f"TUNEDB_{name.upper()}")
    if not path:
        return None
    try:
        text = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InvalidArgument(f"{name}: cannot read {path}: {error.strerror}") from None
    if f"{kind}-----".encode() not in text:
        raise InvalidArgument(f"{name}: {path} is not a {kind.lower()} in PEM format")
    return text.lstrip(codecs.BOM_UTF8)
