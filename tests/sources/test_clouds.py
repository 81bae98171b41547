"""Each maker's real library, against a loopback server that checks what it sends by the maker's published rules."""

import base64
import hashlib
import hmac
import json
import os
import re
import socket
import sys
import time
from urllib.parse import quote

import pytest
from aiohttp import web
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from yarl import URL

from fitgauge.net.clouds import CloudSignIn
from tests.builders import MI, NOW, cli, pod, saved, stamp
from tests.lab.background import WebServer
from tests.lab.pki import Authority
from tests.lab.processes import free_port
from tests.scrape import Scrape

SECRET = "a-secret-of-the-test"
# With what each encoder treats in its own way, since a signature covers the encoded query.
SELECTOR = '--prometheus.selector=cluster=~"a b+c/é~*%20&="'
THEIR_VARIABLES = ("AWS_", "AZURE_", "GOOGLE_", "GCE_", "CLOUDSDK_", "MSI_", "IDENTITY_", "HTTP_PROXY", "HTTPS_PROXY")


@pytest.fixture(autouse=True)
def nothing_but_loopback(monkeypatch, tmp_path):
    """No credentials of whoever runs the tests, and no metadata service."""
    for name in [name for name in os.environ if name.upper().startswith((*THEIR_VARIABLES, "ALL_PROXY"))]:
        monkeypatch.delenv(name)
    off = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
    set_variables(monkeypatch, HOME=tmp_path, AZURE_TOKEN_CREDENTIALS="EnvironmentCredential", **off)
    resolve, others = socket.getaddrinfo, []

    def only_loopback(host, *arguments, **options):
        if host != "127.0.0.1":
            others.append(host)
            raise socket.gaierror(f"{host} is not loopback")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    yield
    assert not others


def set_variables(monkeypatch, **values):
    for name, value in values.items():
        monkeypatch.setenv(name, str(value))


def signature_v4(secret, scope, path, query, signed_headers):
    """After "Create a signed AWS API request" in the IAM User Guide."""
    pairs = sorted((quote(name, safe=""), quote(value, safe="")) for name, value in query.items())
    request = [
        *("GET", quote(path), "&".join(map("=".join, pairs))),
        "".join(f"{name}:{value}\n" for name, value in signed_headers.items()),
        *(";".join(signed_headers), hashlib.sha256(b"").hexdigest()),
    ]
    digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in (*scope.split("/"), "\n".join(["AWS4-HMAC-SHA256", signed_headers["x-amz-date"], scope, digest])):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def unpadded(text):
    return base64.urlsafe_b64decode(text + "==")


class Cloud:
    """A token service and a Prometheus."""

    def __init__(self, folder):
        self.authority, port = Authority(folder, "cloud"), free_port()
        self.url = f"https://127.0.0.1:{port}"
        self.server = WebServer(self.answer, "127.0.0.1", port, self.authority.server_context("127.0.0.1"))
        self.key = rsa.generate_private_key(65537, 2048)
        self.tokens, self.token_seconds, self.queries = [], 3600, 0

    async def answer(self, request):
        if request.path.endswith("/openid-configuration"):
            base = f"{self.url}/tenant"
            endpoints = {"authorization_endpoint": f"{base}/authorize", "token_endpoint": f"{base}/token"}
            return web.json_response(endpoints | {"issuer": f"{base}/v2.0"})
        if request.method == "POST":
            if not self.deserves_token(await request.post()):
                return web.json_response({"error": "invalid_client", "error_description": "who?"}, status=401)
            self.tokens.append(f"token-{len(self.tokens)}")
            token = {"access_token": self.tokens[-1], "token_type": "Bearer", "expires_in": self.token_seconds}
            return web.json_response(token)
        given = request.headers.get("Authorization", "")
        if not (self.is_signed(request, given) or (self.tokens and given == f"Bearer {self.tokens[-1]}")):
            return web.json_response({"message": "The signature or token is wrong"}, status=403)
        self.queries += 1
        return web.json_response({"status": "success", "data": {"result": self.series(request.query)}})

    def deserves_token(self, form):
        if "assertion" not in form:
            proof = form.get("client_secret") or form.get("client_assertion")
            return (proof, form["scope"]) == (SECRET, "https://prometheus.monitor.azure.com/.default")
        signed, _, signature = form["assertion"].rpartition(".")
        self.key.public_key().verify(unpadded(signature), signed.encode(), padding.PKCS1v15(), hashes.SHA256())
        claims = json.loads(unpadded(signed.partition(".")[2]))
        return claims["scope"] == "https://www.googleapis.com/auth/monitoring.read"

    def is_signed(self, request, given):
        scope = r"\d{8}/eu-west-1/aps/aws4_request"
        found = re.fullmatch(rf"AWS4-HMAC-SHA256 Credential=KEY/({scope}), SignedHeaders=(.+), Signature=(.+)", given)
        if not found or found[2] != "host;x-amz-date;x-amz-security-token":
            return False
        headers = {name: request.headers[name] for name in found[2].split(";")}
        return found[3] == signature_v4(SECRET, found[1], request.rel_url.raw_path, request.query, headers)

    def series(self, query):
        if "memory_working_set" not in query["query"] or "start" not in query:
            return []
        steps = range(int(query["start"]), int(query["end"]) + 1, int(query["step"]))
        labels = {"namespace": "shop", "pod": "web-1", "container": "app"}
        return [{"metric": labels, "values": [[at, str(100 * MI)] for at in steps]}]


@pytest.fixture
def cloud(tmp_path, monkeypatch):
    """With credentials for all three in the environment."""
    cloud = Cloud(tmp_path)
    encoding = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    account = {
        "type": "service_account",
        "project_id": "shop",
        "client_email": "fitgauge@shop.example",
        "private_key": cloud.key.private_bytes(*encoding).decode(),
        "token_uri": f"{cloud.url}/token",
    }
    (tmp_path / "account.json").write_text(json.dumps(account))
    aws = {"AWS_ACCESS_KEY_ID": "KEY", "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": "session"}
    azure = {"AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": "client", "AZURE_CLIENT_SECRET": SECRET}
    set_variables(monkeypatch, AWS_REGION="eu-west-1", AZURE_AUTHORITY_HOST=cloud.url, **aws, **azure)
    set_variables(monkeypatch, GOOGLE_APPLICATION_CREDENTIALS=tmp_path / "account.json")
    set_variables(monkeypatch, REQUESTS_CA_BUNDLE=cloud.authority.file)
    cloud.server.start()
    yield cloud
    cloud.server.stop()


@pytest.fixture
def run(cloud, tmp_path):
    files = f"--from={saved(tmp_path / 'pods.json', pod())}", f"--now={stamp(NOW)}"
    server = f"--prometheus.url={cloud.url}/workspaces/ws-1", f"--prometheus.ca-file={cloud.authority.file}"
    return lambda auth, *flags: cli("metrics", *files, *server, SELECTOR, f"--prometheus.auth={auth}", *flags)


def peak(result):
    assert result.exit_code == 0, result.stderr
    return round(Scrape(result.stdout).value("workload_memory_peak_bytes") / MI)


@pytest.mark.parametrize(("auth", "tokens"), [("aws", 0), ("gcp", 1), ("azure", 1)])
def test_history_comes_with_one_sign_in(cloud, run, auth, tokens):
    assert (peak(run(auth)), len(cloud.tokens)) == (100, tokens)


def test_azure_takes_a_pods_federated_token(run, monkeypatch, tmp_path):
    (tmp_path / "federated").write_text(SECRET)
    monkeypatch.delenv("AZURE_CLIENT_SECRET")
    set_variables(monkeypatch, AZURE_FEDERATED_TOKEN_FILE=tmp_path / "federated")
    set_variables(monkeypatch, AZURE_TOKEN_CREDENTIALS="WorkloadIdentityCredential")
    assert peak(run("azure")) == 100


@pytest.mark.parametrize("auth", ["gcp", "azure"])
async def test_a_token_that_runs_out_is_renewed(cloud, monkeypatch, auth):
    cloud.token_seconds = 60  # within both libraries' margins
    url = URL(cloud.url)
    sign_in = CloudSignIn("--prometheus.auth", auth, url)
    first = await sign_in.headers(url, 20)
    later = time.time() + 120
    monkeypatch.setattr(time, "time", lambda: later)
    second = await sign_in.headers(url, 20)
    assert [*first.values(), *second.values()] == ["Bearer token-0", "Bearer token-1"]


@pytest.mark.parametrize("ending", ["amazonaws.com", "api.aws"])
async def test_amazons_region_is_the_one_in_the_host(cloud, ending):
    url = URL(f"https://aps-workspaces.us-east-2.{ending}/workspaces/ws-1")  # only signed; nothing is sent
    headers = await CloudSignIn("--prometheus.auth", "aws", url).headers(url, 20)
    assert "/us-east-2/aps/aws4_request" in headers["Authorization"]


@pytest.mark.parametrize(
    ("auth", "variable", "value", "message"),
    [
        ("aws", "AWS_SECRET_ACCESS_KEY", "hunter2", "HTTP 403"),
        ("aws", "AWS_ACCESS_KEY_ID", "", "no credentials were found"),
        ("aws", "AWS_REGION", "", "set AWS_REGION"),
        ("gcp", "GOOGLE_APPLICATION_CREDENTIALS", "gone.json", "cannot sign in to gcp: File gone.json"),
        ("azure", "AZURE_CLIENT_SECRET", "hunter2", "cannot sign in to azure"),
    ],
)
def test_bad_credentials_end_in_one_line_without_the_secret(cloud, run, monkeypatch, auth, variable, value, message):
    monkeypatch.setattr("fitgauge.net.backoff.Backoff.next_seconds", lambda self: 0)
    monkeypatch.setenv(variable, value)
    result = run(auth)
    assert (result.exit_code, cloud.queries) == (1, 0)
    assert message in result.stderr.splitlines()[-1]
    assert "hunter2" not in result.stderr and SECRET not in result.stderr


@pytest.mark.parametrize(
    ("auth", "module"),
    [("aws", "botocore.session"), ("gcp", "google.auth.transport.requests"), ("azure", "azure.identity")],
)
def test_a_missing_extra_is_named(run, monkeypatch, auth, module):
    monkeypatch.setitem(sys.modules, module, None)
    result = run(auth)
    assert (result.exit_code, f"pip install '.[{auth}]'" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--prometheus.header=Authorization: Bearer x", "can't be used with a bearer token"),
        ("--prometheus.url=http://prometheus.example", "needs an https:// URL"),
    ],
)
def test_flags_that_do_not_go_with_a_cloud_are_refused(cloud, run, flag, message):
    result = run("gcp", flag)
    assert (result.exit_code, message in result.stderr, cloud.tokens) == (2, True, [])
