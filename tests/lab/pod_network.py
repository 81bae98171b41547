"""A way from an API server to simulated pods.

Endpoints may not hold loopback addresses, so the API server is given an egress proxy, as clusters with Konnectivity
have. It connects only to loopback.
"""

import asyncio
import contextlib
import json
import tempfile
from pathlib import Path

from tests.lab.background import in_background


class PodNetwork:
    """`ports` leads from a pod's "address:port" to a port on loopback. `sent` is all that the pods were sent."""

    def __init__(self):
        self.ports, self.sent = {}, bytearray()

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()  # pytest's are too long for a socket's name
        socket, config = (Path(self._folder.name) / name for name in ("socket", "egress.json"))
        connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(socket)}}}
        kind = {"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration"}
        config.write_text(json.dumps(kind | {"egressSelections": [{"name": "cluster", "connection": connection}]}))
        self.flag = f"--egress-selector-config-file={config}"
        self._server = in_background(asyncio.start_unix_server(self._connect, socket))
        return self

    def __exit__(self, *_):
        self._server.get_loop().call_soon_threadsafe(self._server.close)
        self._folder.cleanup()

    async def _connect(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, KeyError):
            target = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
            host, _, port = target.rpartition(":")
            port = int(port) if host == "localhost" else self.ports[target]  # the first is metrics-server
            from_pod, to_pod = await asyncio.open_connection("127.0.0.1", port)
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            kept = self.sent if target in self.ports else bytearray()
            await asyncio.gather(_copy(reader, to_pod, kept), _copy(from_pod, writer, bytearray()))


async def _copy(reader, writer, kept):
    with contextlib.closing(writer):
        while data := await reader.read(1 << 16):
            kept += data
            writer.write(data)
            await writer.drain()
