import asyncio
import base64
import contextlib
import json
import ssl
from http import HTTPStatus

import aiohttp
import bcrypt
import pytest
import trustme
from structlog.testing import capture_logs

from fitgauge.errors import ConfigError
from fitgauge.web import auth
from fitgauge.web.rotation import RotatingConfig
from tests.kube.mock_server import CA, MockServer, refusal

OTHER_CA = trustme.CA()
TLS = {"cert_file": "tls.crt", "key_file": "tls.key"}
MUTUAL = TLS | {"client_ca_file": "clients.crt", "client_auth_type": "RequireAndVerifyClientCert"}
PATHS = ("/", "/metrics", "/healthz", "/readyz", "/unknown")


def hashed(password):
    return bcrypt.hashpw(password.encode(), bcrypt.gensalt(4)).decode().replace("$2b$", "$2y$")  # as htpasswd has it


def basic(user, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def trusting(ca, certificate=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    ca.configure_trust(context)
    if certificate:
        certificate.configure_cert(context)
    return context


@pytest.fixture
def configure(tmp_path):
    """Writes the web config beside a certificate from CA, and returns the settings that name it."""
    certificate = CA.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "tls.crt")
    certificate.private_key_pem.write_to_path(tmp_path / "tls.key")
    CA.cert_pem.write_to_path(tmp_path / "clients.crt")

    def configure(**config):
        (tmp_path / "next").write_text(json.dumps(config))
        return {"config_file": (tmp_path / "next").replace(tmp_path / "web.yml")}

    return configure


async def test_a_rotated_certificate_is_served_once_both_its_files_are_there(start, get, configure, tmp_path):
    url = (await start(configure(tls_server_config=TLS))).url + "/metrics"
    assert (await get(url, ssl=trusting(CA))).body == b"up 1\n"

    renewed = OTHER_CA.issue_cert("127.0.0.1")
    renewed.cert_chain_pems[0].write_to_path(tmp_path / "tls.crt")
    with capture_logs() as logs:
        assert (await get(url, ssl=trusting(CA))).status == 200
    assert ["not a matching" in each["error"] for each in logs] == [True]

    renewed.private_key_pem.write_to_path(tmp_path / "new.key")
    (tmp_path / "new.key").replace(tmp_path / "tls.key")
    assert (await get(url, ssl=trusting(OTHER_CA))).status == 200


async def test_mutual_tls_refuses_strangers_and_follows_the_client_ca(start, get, configure, tmp_path):
    listening = await start(configure(tls_server_config=MUTUAL) | {"probe_address": "127.0.0.1:0"})
    ours, theirs = (trusting(CA, ca.issue_cert("prometheus.invalid")) for ca in (CA, OTHER_CA))

    async def admitted(context):
        try:
            return (await get(listening.url + "/metrics", ssl=context)).status == 200
        except aiohttp.ClientError:
            return False

    assert [await admitted(each) for each in (ours, theirs, trusting(CA))] == [True, False, False]
    assert (await get(listening.probe_url + "/readyz")).status == 200
    OTHER_CA.cert_pem.write_to_path(tmp_path / "clients.crt")
    assert [await admitted(each) for each in (ours, theirs)] == [False, True]


async def test_allowed_names(start, get, configure):
    url = (await start(configure(tls_server_config=MUTUAL | {"client_allowed_sans": ["prometheus.invalid"]}))).url

    assert (await get(url, ssl=trusting(CA, CA.issue_cert("prometheus.invalid")))).status == 200
    assert (await get(url, ssl=trusting(CA, CA.issue_cert("other.invalid")))).status == 403


async def test_min_version(start, get, configure):
    url = (await start(configure(tls_server_config=TLS | {"min_version": "TLS13"}))).url
    older = trusting(CA)
    older.maximum_version = ssl.TLSVersion.TLSv1_2

    assert (await get(url, ssl=trusting(CA))).status == 200
    with pytest.raises(aiohttp.ClientError):
        await get(url, ssl=older)


async def test_basic_auth_guards_every_route_and_follows_the_file(start, get, configure):
    url = (await start(configure(basic_auth_users={"prom": hashed("a:é")}))).url
    wrong = [basic("prom", "b"), basic("nobody", "a:é"), basic("prom", "x" * 200), {"Authorization": "Basic !"}]

    assert {(await get(url + path)).status for path in PATHS} == {401}
    assert (await get(url)).headers["WWW-Authenticate"].startswith("Basic")
    assert (await get(url, headers=basic("prom", "a:é"))).status == 200
    assert {(await get(url, headers=headers)).status for headers in wrong} == {401}

    configure(basic_auth_users={"prom": hashed("b")})
    assert [(await get(url, headers=basic("prom", each))).status for each in ("a:é", "b")] == [401, 200]


@pytest.mark.parametrize("content", ["", "basic_auth_users: [", None])
async def test_a_broken_or_emptied_file_does_not_open_the_door(start, get, configure, content):
    settings = configure(basic_auth_users={"prom": hashed("a")})
    url = (await start(settings)).url
    settings["config_file"].unlink() if content is None else settings["config_file"].write_text(content)

    assert [(await get(url, headers=headers)).status for headers in ({}, basic("prom", "a"))] == [401, 200]


@pytest.mark.parametrize("cut_before", ["basic_auth_users", "  client_allowed_sans", "  client_auth_type"])
async def test_a_file_that_is_cut_short_turns_no_check_off(start, get, configure, cut_before):
    whole = (
        "tls_server_config:\n  cert_file: tls.crt\n  key_file: tls.key\n"
        "  client_auth_type: RequireAndVerifyClientCert\n  client_ca_file: clients.crt\n"
        f"  client_allowed_sans: [prom]\nbasic_auth_users:\n  prom: {hashed('a')}\n"
    )
    settings = configure()
    settings["config_file"].write_text(whole)
    url = (await start(settings)).url
    settings["config_file"].write_text(whole.partition(cut_before)[0])

    async def status(name, headers):
        return (await get(url, ssl=trusting(CA, CA.issue_cert(name)), headers=headers)).status

    password = basic("prom", "a")
    with capture_logs() as logs:
        assert [await status("prom", {}), await status("other", password)] == [401, 403]
    assert await status("prom", password) == 200
    assert "basic_auth_users" in logs[0]["error"]


@pytest.mark.parametrize(
    "content",
    ["", " \n\n", "# users\n", "{}", "null", "~", "---\n", "\ufeff", "[]", "\0" * 64, "basic_auth_users:\n  # none\n"],
)
async def test_a_file_that_protects_nothing_stops_the_start(start, configure, content):
    settings = configure()
    settings["config_file"].write_text(content)
    with pytest.raises(ConfigError, match=r"^\S*web.yml: [^\n]*$"):
        await start(settings)


USERS = f"basic_auth_users:\n  prom: {hashed('a')}\n"
CLIENTS = "  client_auth_type: RequireAndVerifyClientCert\n  client_ca_file: clients.crt\n  min_version: TLS13\n"
SERVER = "  cert_file: tls.crt\n  key_file: tls.key\n"


@pytest.mark.parametrize(
    ("whole", "whole_files"),
    [
        (USERS, []),
        (f"tls_server_config:\n{CLIENTS}{SERVER}", []),
        (f"{USERS}tls_server_config:\n{CLIENTS}{SERVER}", [USERS]),
        (f"tls_server_config:\n{CLIENTS}{SERVER}{USERS}", [f"tls_server_config:\n{CLIENTS}{SERVER}"]),
    ],
    ids=["users", "mutual", "users first", "users last"],
)
def test_a_cut_at_any_byte_starts_only_if_it_leaves_a_whole_file(configure, whole, whole_files):
    path, started = configure()["config_file"], set()
    for length in range(len(whole) + 1):
        path.write_text(whole[:length])
        with contextlib.suppress(ConfigError):
            RotatingConfig(path, kubernetes_auth=False)
            started.add(whole[:length].strip())
    assert started == {each.strip() for each in (whole, *whole_files)}


def test_a_cut_at_any_byte_changes_nothing_in_a_running_server(configure):
    path = configure()["config_file"]
    for whole in (f"{USERS}tls_server_config:\n{SERVER}{CLIENTS}", f"tls_server_config:\n{SERVER}{CLIENTS}{USERS}"):
        path.write_text(whole)
        config = RotatingConfig(path, kubernetes_auth=False)
        in_force = config.current().config
        for length in range(len(whole)):
            path.write_text(whole[:length])
            assert config.current().config == in_force, whole[:length]


@pytest.mark.parametrize(("final", "later", "asks"), [(True, 200, 1), (False, 200, 2), (False, 401, 2)])
async def test_a_known_client_passes_a_flood_of_strangers(monkeypatch, final, later, asks):
    monkeypatch.setattr(auth, "ALLOWED_SECONDS", -1)
    verdicts, answers, never = auth.Verdicts(1, final=final), [200, later], asyncio.Event()

    async def ask():
        return HTTPStatus(answers.pop(0))

    assert await verdicts.decide("known", ask) == 200
    flood = [asyncio.create_task(verdicts.decide(guess, never.wait)) for guess in range(auth.MAX_WAITING)]
    await asyncio.sleep(0)

    assert await verdicts.decide("stranger", ask) == 429
    assert await verdicts.decide("known", ask) == later
    assert len(answers) == 2 - asks
    for task in flood:
        task.cancel()


async def reviews(request):
    spec = (await request.json())["spec"]
    if "token" not in spec:
        asked = spec["user"], spec["groups"], spec["nonResourceAttributes"]
        return {"status": {"allowed": asked == ("prom", ["team"], {"path": "/metrics", "verb": "get"})}}
    if spec["token"] == "forged":
        return {"status": {"user": {}, "error": "invalid bearer token"}}
    return {"status": {"authenticated": True, "user": {"username": spec["token"], "groups": ["team"]}}}


async def test_token_and_access_reviews(start, get, configure, monkeypatch):
    async with MockServer(reviews) as api, api.client() as client:
        url = (await start(configure(tls_server_config=TLS) | {"kubernetes_auth": True}, client=client)).url

        async def status(token, path="/metrics"):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            return (await get(url + path, ssl=trusting(CA), headers=headers)).status

        assert {await status(None, path) for path in PATHS} == {401}
        assert [await status(token) for token in ("forged", "guest", "prom")] == [401, 403, 200]
        assert await status("prom", "/") == 403

        api.answer, asked = lambda _: refusal(403), len(api.seen)
        assert [await status(token) for token in ("forged", "guest", "prom")] == [401, 403, 200]
        assert len(api.seen) == asked
        with capture_logs() as logs:
            assert [await status("new"), await status("new")] == [500, 500]
        assert ["system:auth-delegator" in each["event"] for each in logs] == [True]

        api.answer = reviews
        monkeypatch.setattr(auth, "REFUSED_SECONDS", 0)
        asked = len(api.seen)
        assert [await status("new"), await status("new")] == [403, 403]  # neither a 500 nor an old answer is kept
        assert len(api.seen) == asked + 4


@pytest.mark.parametrize(
    ("config", "flags", "message"),
    [
        ({"tls_server_conf": TLS}, {}, "did you mean 'tls_server_config'"),
        ({"tls_server_config": TLS | {"cipher_suites": ["a"]}}, {}, "'cipher_suites' is unknown or not implemented"),
        ({"tls_server_config": {"cert_file": "tls.crt"}}, {}, "missing required field `key_file`"),
        ({"tls_server_config": {"cert_file": None, "key_file": None}}, {}, "cert_file has nothing under it"),
        ({"tls_server_config": TLS | {"key_file": "gone"}}, {}, "key_file: cannot read .*gone"),
        ({"tls_server_config": TLS | {"key_file": "tls.crt"}}, {}, "not a matching"),
        ({"tls_server_config": TLS | {"min_version": "TLS10"}}, {}, "use one of TLS12, TLS13"),
        ({"tls_server_config": TLS | {"client_ca_file": "clients.crt"}}, {}, "do nothing without client_auth_type"),
        ({"tls_server_config": MUTUAL | {"client_ca_file": ""}}, {}, "needs client_ca_file"),
        ({"tls_server_config": MUTUAL | {"client_ca_file": "tls.key"}}, {}, "holds no PEM certificate"),
        ({"tls_server_config": MUTUAL | {"client_auth_type": "RequireAnyClientCert"}}, {}, "is not supported"),
        ({"basic_auth_users": {"prom": "hunter2"}}, {}, "the password of 'prom' is not a bcrypt hash"),
        ({"basic_auth_users": {"prom": None}}, {}, "basic_auth_users"),
        ({"tls_server_config": TLS, "basic_auth_users": {}}, {}, "basic_auth_users has nothing under it"),
        ({"tls_server_config": {}, "basic_auth_users": {"prom": hashed("a")}}, {}, "tls_server_config has nothing"),
        ({"tls_server_config": MUTUAL | {"client_allowed_sans": []}}, {}, "client_allowed_sans has nothing under it"),
        ({}, {"config_file": None, "kubernetes_auth": True}, "--web.kubernetes-auth needs TLS"),
        ({"tls_server_config": TLS}, {"kubernetes_auth": True}, "needs a cluster"),
        ({"basic_auth_users": {"prom": hashed("a")}}, {"kubernetes_auth": True}, "use one"),
    ],
)
async def test_a_wrong_config_stops_the_start(start, configure, config, flags, message):
    with pytest.raises(ConfigError, match=message) as caught:
        await start(configure(**config) | flags)

    assert "hunter2" not in str(caught.value)
