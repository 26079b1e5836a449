"""What stands between a client and a real server in the tests: a slow link, a proxy, a fault."""

import contextlib
import os
import shutil
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc

from support import cannot_run, wait_until
from tunedb.v1 import record_service_pb2 as pb


class SlowLink:
    """Carries bytes between clients and the server at a fixed rate in each direction."""

    def __init__(self, server_address, bytes_per_second):
        host, _, port = server_address.rpartition(":")
        self._server = (host, int(port))
        self._rate = bytes_per_second
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.create_connection(self._server)
                for way in [(near, far, self._rate), (far, near, self._rate)]:
                    threading.Thread(target=_carry, args=way, daemon=True).start()


def _carry(source, sink, bytes_per_second):
    with contextlib.suppress(OSError), source:
        while data := source.recv(8192):
            time.sleep(len(data) / bytes_per_second)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class FaultyServer(grpc.GenericRpcHandler):
    """Passes unary calls on, but fails a submit for which `fault` gives a code and a reason."""

    def __init__(self, real_address, fault):
        self.fault = fault
        self.submits = 0
        self._channel = grpc.insecure_channel(real_address)
        self._server = grpc.server(ThreadPoolExecutor(4), handlers=[self])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(None).wait()
        self._channel.close()

    def service(self, details):
        def handle(data, context):
            if details.method.endswith("/SubmitRecords"):
                self.submits += 1
                if failure := self.fault(pb.SubmitRecordsRequest.FromString(data)):
                    code, reason = failure
                    context.set_trailing_metadata([("tunedb-reason", reason)])
                    context.abort(grpc.StatusCode[code], f"a test's {reason}")
            return self._channel.unary_unary(details.method)(data)

        return grpc.unary_unary_rpc_method_handler(handle)


@contextlib.contextmanager
def nginx(folder, server_address, settings=""):
    """Runs nginx in front of the server, and gives its address."""
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        cannot_run("nginx is not installed; run scripts/setup nginx")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    kinds = ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"]
    temporary_paths = " ".join(f"{kind}_temp_path {folder};" for kind in kinds)
    configuration = folder / "nginx.conf"
    configuration.write_text(
        f"""
        daemon off;
        master_process off;
        pid {folder}/nginx.pid;
        events {{}}
        http {{
            access_log off;
            {temporary_paths}
            server {{
                listen 127.0.0.1:{port} http2;
                location / {{ grpc_pass {server_address}; {settings} }}
            }}
        }}
        """
    )
    with subprocess.Popen([program, "-e", folder / "nginx.log", "-c", configuration]) as process:
        try:
            wait_until(lambda: _accepts(port))
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
