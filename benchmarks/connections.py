"""What connections that are opened and then left cost a daemon, and whether a scrape and a probe still get in."""

import argparse
import contextlib
import http.client
import json
import resource
import socket
import ssl
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import checkout_at, peak_mib
from tests.lab.pki import Authority
from tests.lab.processes import Process, free_port

REQUEST = b"GET /metrics HTTP/1.1\r\nHost: a\r\n"
# What each sends before it falls silent. None is not even a TLS handshake. None of them reads.
KINDS = {
    "no handshake": None,
    "no request": b"",
    "unfinished headers": REQUEST + b"".join(b"X-%d: %s\r\n" % (number, b"a" * 8000) for number in range(3)),
    "400 kB of headers": REQUEST + b"".join(b"X-%d: %s\r\n" % (number, b"a" * 8000) for number in range(50)),
    "idle after a request": b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n",
    "answers never read": (REQUEST + b"\r\n") * 20,
}


def status(port: int, path: str, trust: ssl.SSLContext | None) -> int | None:
    connection = (
        http.client.HTTPSConnection("127.0.0.1", port, timeout=10, context=trust)
        if trust
        else http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    )
    with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
        connection.request("GET", path)
        response = connection.getresponse()
        response.read()
        return response.status
    return None


def measure(folder: Path, checkout: Path, kind: str, count: int, *, tls: bool) -> str:
    port, trust = free_port(), None
    command = [sys.executable, "-m", "fitgauge", "serve", "--demo", f"--web.listen-address=127.0.0.1:{port}"]
    if tls:
        authority = Authority(folder, "ca")
        certificate, key = authority.issue("server")
        config = {"tls_server_config": {"cert_file": str(certificate), "key_file": str(key)}}
        (folder / "web.yml").write_text(json.dumps(config))
        command.append(f"--web.config.file={folder / 'web.yml'}")
        trust = authority.client_context()
    env = {"PYTHONPATH": checkout / "exporter"}
    with (
        Process(command, folder / "log", lambda: status(port, "/readyz", trust) == 200, env) as daemon,
        contextlib.ExitStack() as held,
    ):
        before, sent = peak_mib(daemon.pid), KINDS[kind]
        for _ in range(count):
            client = held.enter_context(socket.socket())
            client.settimeout(10)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            with contextlib.suppress(ConnectionError, ssl.SSLError):  # it may be dropped at any moment
                client.connect(("127.0.0.1", port))
                if trust and sent is not None:
                    client = held.enter_context(trust.wrap_socket(client, server_hostname="127.0.0.1"))
                client.sendall(sent or b"")
        time.sleep(1)
        answers = [status(port, path, trust) for path in ("/metrics", "/healthz")]
        return f"{before:.0f} MiB before, {peak_mib(daemon.pid):.0f} MiB at the peak; scrape and probe: {answers}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1700)
    parser.add_argument("--checkout", type=checkout_at, default=Path(__file__).parents[1])
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, options.count + 1000), most))
    for tls in (True, False):
        for kind in list(KINDS)[0 if tls else 1 :]:
            with tempfile.TemporaryDirectory() as folder:
                result = measure(Path(folder), options.checkout, kind, options.count, tls=tls)
            print(f"{'TLS' if tls else 'HTTP'}, {kind}: {result}", flush=True)


if __name__ == "__main__":
    main()
