"""A server of files, Git repositories and an OCI registry's one chart, on loopback, which notes what it was asked."""

import contextlib
import functools
import hashlib
import http.server
import json
import os
import subprocess
import threading


class _Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.asked.append((self.path, self.headers.get("Authorization")))
        if target := self.server.redirects.get(self.path.partition("?")[0]):
            self._answer(302, b"", {"Location": target})
        elif self.path in self.server.registry:
            kind, body = self.server.registry[self.path]
            self._answer(200, body, {"Content-Type": kind, "Docker-Content-Digest": _digest(body)})
        elif "git-upload-pack" in self.path:
            self._git()
        else:
            super().do_GET()

    do_POST = do_HEAD = do_GET

    def _git(self):
        path, _, query = self.path.partition("?")
        variables = {"GIT_PROJECT_ROOT": self.directory, "GIT_HTTP_EXPORT_ALL": "1", "PATH_INFO": path}
        variables |= {"QUERY_STRING": query, "REQUEST_METHOD": self.command, "PATH": os.environ["PATH"]}
        variables["CONTENT_TYPE"] = self.headers.get("Content-Type", "")
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = subprocess.run(["git", "http-backend"], input=request, env=variables, capture_output=True).stdout
        head, _, body = answer.partition(b"\r\n\r\n")
        self._answer(200, body, dict(line.split(": ", 1) for line in head.decode().splitlines()))

    def _answer(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)


def _digest(body):
    return f"sha256:{hashlib.sha256(body).hexdigest()}"


def in_registry(name, version, archive):
    """As `helm push` lays it out."""
    about = json.dumps({"apiVersion": "v2", "name": name, "version": version}).encode()
    blobs = (
        ("application/vnd.cncf.helm.config.v1+json", about),
        ("application/vnd.cncf.helm.chart.content.v1.tar+gzip", archive),
    )
    config, layer = ({"mediaType": kind, "digest": _digest(body), "size": len(body)} for kind, body in blobs)
    kind = "application/vnd.oci.image.manifest.v1+json"
    manifest = json.dumps({"schemaVersion": 2, "mediaType": kind, "config": config, "layers": [layer]}).encode()
    paths = {f"/v2/{name}/manifests/{each}": (kind, manifest) for each in (version, _digest(manifest))}
    return paths | {f"/v2/{name}/blobs/{_digest(body)}": (kind, body) for kind, body in blobs}


@contextlib.contextmanager
def serving(folder, tls=None):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Handler, directory=folder)) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.asked, server.redirects, server.registry = [], {}, {}
        server.address = f"127.0.0.1:{server.server_port}"
        server.url = f"{'https' if tls else 'http'}://{server.address}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
