"""What reaches the server, checked on the wire."""

import asyncio
import base64
import contextlib
import json
import socket
import ssl
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import psutil
import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from fitgauge.kube import credentials, plugins
from fitgauge.kube.access import AuthProvider, ClusterEntry, EnvironmentVariable, ExecPlugin, UserEntry
from fitgauge.kube.client import ApiClient
from fitgauge.net.errors import CredentialsError, StatusError, UntrustedError
from tests.kube.mock_server import CA, CA_PEM, MockServer, refusal, server_context, until


def accepting(*tokens):
    return lambda request: {} if request.headers.get("Authorization", "")[7:] in tokens else refusal(401)


def write_kubeconfig(path, server, context="a", **user):
    cluster = {"server": server, "certificate-authority-data": base64.b64encode(CA_PEM).decode()}
    config = {
        "current-context": context,
        "contexts": [{"name": context, "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": cluster}],
        "users": [{"name": "a", "user": user}],
    }
    path.write_text(json.dumps(config))
    return path


ENVELOPE = '"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential"'


def plugin(tmp_path, status='{"token": "token-\'$runs\'"}', **options):
    """A plugin that counts its runs, and saves what it was told."""
    script = f"""
        echo "$KUBERNETES_EXEC_INFO" >> "$RUNS"; runs=$(($(wc -l < "$RUNS")))
        printf %s '{{{ENVELOPE}, "status": {status}}}'"""
    env = (EnvironmentVariable(name="RUNS", value=str(tmp_path / "runs")),)
    return UserEntry(exec=ExecPlugin(command="sh", args=("-c", script), env=env, **options))


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
async def test_a_pod_sends_its_token_and_then_the_rotated_one(tmp_path, monkeypatch, host):
    if ":" in host:
        try:
            socket.create_server((host, 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("no IPv6 loopback")
    account = tmp_path / "serviceaccount"
    account.mkdir()
    (account / "ca.crt").write_bytes(CA_PEM)
    (account / "token").write_text("old\n")
    async with MockServer(accepting("old"), host=host) as server:
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", host)
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.port))
        async with ApiClient.discover() as client:
            await client.get("/")
            (account / "token").write_text("new")
            server.answer = accepting("new")
            await client.get("/")
            await client.get("/")

    assert server.tokens == ["old", "old", "new", "new"]


async def test_a_token_file_is_reread_before_anything_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "REREAD_SECONDS", 0)
    async with MockServer() as server, server.client(UserEntry(token_file=str(tmp_path / "token"))) as client:
        for token in ("old", "new"):
            (tmp_path / "token").write_text(token)
            await client.get("/")

    assert server.tokens == ["old", "new"]


async def test_a_new_login_is_followed_but_a_switch_of_context_is_not(tmp_path):
    async with MockServer(accepting("second", "other")) as server:
        path = write_kubeconfig(tmp_path / "config", server.url, token="first")
        async with ApiClient.discover(path) as client:
            write_kubeconfig(path, server.url, context="b", token="other")
            with pytest.raises(StatusError, match="does not accept the credentials of context 'a'"):
                await client.get("/")
            write_kubeconfig(path, server.url, token="second")
            await client.get("/")

    assert server.tokens == ["first", "first", "first", "second"]


async def test_a_plugin_runs_once_for_many_calls_and_once_more_after_a_401(tmp_path):
    user = plugin(tmp_path, provide_cluster_info=True)
    async with MockServer(accepting("token-1")) as server, server.client(user) as client:
        await asyncio.gather(*(client.get("/") for _ in range(5)))
        server.answer = accepting("token-2")
        await asyncio.gather(*(client.get("/") for _ in range(5)))

    first, _second = map(json.loads, (tmp_path / "runs").read_text().splitlines())
    assert first["spec"]["cluster"] == {
        "server": server.url,
        "certificate-authority-data": base64.b64encode(CA_PEM).decode(),
    }


@pytest.mark.parametrize(("year", "tokens"), [(2001, ["token-1", "token-2"]), (2999, ["token-1", "token-1"])])
async def test_a_plugin_runs_again_when_its_token_has_expired(tmp_path, monkeypatch, year, tokens):
    monkeypatch.setattr(credentials, "REREAD_SECONDS", 0)
    user = plugin(tmp_path, f'{{"token": "token-\'$runs\'", "expirationTimestamp": "{year}-01-01T00:00:00Z"}}')
    async with MockServer() as server, server.client(user) as client:
        await client.get("/")
        await client.get("/")

    assert server.tokens == tokens


async def test_the_loop_runs_while_a_plugin_waits(tmp_path):
    script = f"""
        cd {tmp_path}; touch started; until [ -e go ]; do sleep 0.01; done
        echo '{{{ENVELOPE}, "status": {{"token": "t"}}}}'"""
    user = UserEntry(exec=ExecPlugin(command="sh", args=("-c", script)))
    async with MockServer() as server, server.client(user) as client:
        call = asyncio.create_task(client.get("/"))
        await until((tmp_path / "started").exists)
        (tmp_path / "go").touch()

        assert await call == b"{}"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["sh", "-c", "echo please sign in >&2; exit 3"], "exited with status 3: please sign in"),
        (["sh", "-c", "echo a-secret"], "did not print an ExecCredential"),
        (["sh", "-c", f"echo '{{{ENVELOPE}, \"status\": {{}}}}'"], "neither a token nor a client certificate"),
        (["/no/such/plugin"], "cannot run credential plugin /no/such/plugin: No such file.*Get it from us"),
        (["sleep", "600"], "gave no answer"),
    ],
)
async def test_a_failing_plugin_is_named_and_nothing_is_sent_without_it(monkeypatch, command, message):
    monkeypatch.setattr(plugins, "PLUGIN_TIMEOUT_SECONDS", 0.05 if command[0] == "sleep" else 60)
    user = UserEntry(exec=ExecPlugin(command=command[0], args=tuple(command[1:]), install_hint="Get it\nfrom us"))
    async with MockServer() as server, server.client(user) as client:
        with pytest.raises(CredentialsError, match=message) as caught:
            await client.get("/")

    assert not server.seen
    assert "a-secret" not in str(caught.value)


async def test_a_plugin_that_is_given_up_on_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(plugins.os, "isatty", lambda _: False)
    script = f"cd {tmp_path}; echo $$ > new; mv new pid; exec sleep 600"
    call = asyncio.create_task(
        plugins.run_exec_plugin(ExecPlugin(command="sh", args=("-c", script)), ClusterEntry(), b"")
    )
    await until((tmp_path / "pid").exists)
    process = psutil.Process(int((tmp_path / "pid").read_text()))
    call.cancel()
    await asyncio.wait([call])

    with contextlib.suppress(psutil.NoSuchProcess):
        await until(lambda: process.status() == psutil.STATUS_ZOMBIE)


async def test_an_oidc_auth_provider_gives_its_token():
    claims = base64.urlsafe_b64encode(b'{"exp": 32000000000}').decode().rstrip("=")
    user = UserEntry(auth_provider=AuthProvider(name="oidc", config={"id-token": f"e30.{claims}.sig"}))
    async with MockServer() as server, server.client(user) as client:
        await client.get("/")

    assert server.tokens == [f"e30.{claims}.sig"]


@pytest.mark.parametrize("through", ["data", "files", "plugin"])
async def test_client_certificates(tmp_path, monkeypatch, through):
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    issued = CA.issue_cert("me.invalid")
    certificate, key = issued.cert_chain_pems[0].bytes(), issued.private_key_pem.bytes()
    (tmp_path / "crt").write_bytes(certificate)
    (tmp_path / "key").write_bytes(key)
    user = {
        "data": UserEntry(client_certificate_data=certificate, client_key_data=key),
        "files": UserEntry(client_certificate=str(tmp_path / "crt"), client_key=str(tmp_path / "key")),
        "plugin": plugin(
            tmp_path, json.dumps({"clientCertificateData": certificate.decode(), "clientKeyData": key.decode()})
        ),
    }[through]
    async with MockServer(tls=server_context(client_ca=CA)) as server, server.client(user) as client:
        await client.get("/")

    assert server.seen[0].certificate["subjectAltName"] == (("DNS", "me.invalid"),)
    assert not list(temporary.iterdir())


async def test_impersonation_headers():
    user = UserEntry(token="t", as_user="viewer", as_groups=("a", "b"))
    async with MockServer() as server, server.client(user) as client:
        await client.get("/")

    headers = server.seen[0].headers
    assert (headers["Impersonate-User"], headers.getall("Impersonate-Group")) == ("viewer", ["a", "b"])


def old_cluster_certificates(tmp_path):
    """A CA and a server certificate with no key identifiers, which strict verification rejects."""
    now, key = datetime.now(UTC), ec.generate_private_key(ec.SECP256R1())

    def sign(name, extension):
        builder = x509.CertificateBuilder(
            x509.Name.from_rfc4514_string("CN=kubernetes"),
            x509.Name.from_rfc4514_string(f"CN={name}"),
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=1),
            now + timedelta(days=1),
        )
        return (
            builder.add_extension(extension, False).sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        )

    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "server.pem").write_bytes(sign("api", x509.SubjectAlternativeName([x509.DNSName("api.invalid")])) + pem)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem")
    return sign("kubernetes", x509.BasicConstraints(True, None)), context


async def test_an_old_cluster_ca_is_accepted_under_its_tls_server_name(tmp_path):
    ca, tls = old_cluster_certificates(tmp_path)
    async with MockServer(tls=tls) as server:
        async with server.client(certificate_authority_data=ca, tls_server_name="api.invalid") as client:
            assert await client.get("/") == b"{}"
        strict = ssl.create_default_context(cadata=ca.decode())
        strict.verify_flags |= ssl.VERIFY_X509_STRICT
        with pytest.raises(ssl.SSLCertVerificationError):
            await asyncio.open_connection("127.0.0.1", server.port, ssl=strict, server_hostname="api.invalid")


@pytest.mark.parametrize(
    ("tls", "reason"),
    [
        (server_context(ca=trustme.CA()), "issuer"),
        (server_context("other.invalid"), "mismatch"),
        (server_context(not_before=datetime(2001, 1, 1), not_after=datetime(2002, 1, 1)), "expired"),
    ],
)
async def test_chain_name_and_expiry_are_checked_unless_the_kubeconfig_says_not_to(tls, reason):
    async with MockServer(tls=tls) as server:
        async with server.client() as client:
            with pytest.raises(UntrustedError, match=reason):
                await client.get("/")
        assert not server.seen
        async with server.client(insecure_skip_tls_verify=True) as client:
            assert await client.get("/") == b"{}"


def test_the_official_client_is_not_imported_without_a_plugin(tmp_path):
    script = (
        "import sys, fitgauge.cli.serve, fitgauge.cli.report; from fitgauge.kube.client import ApiClient;"
        "ApiClient.discover(sys.argv[1]); print('kubernetes' in sys.modules)"
    )
    path = write_kubeconfig(tmp_path / "config", "https://127.0.0.1:1", token="t")

    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "False\n"
