import base64
import json
from urllib.parse import parse_qs, urlsplit

import pytest
from aiohttp import web

from fitgauge.model.workload import Workload
from fitgauge.sources.prometheus.naming import namings
from tests.builders import cli, pod, saved, snapshot
from tests.lab.background import WebServer
from tests.lab.pki import Authority
from tests.lab.processes import free_port

OWNERS = [
    ("Deployment", "api"),
    ("Deployment", "api-worker"),
    ("DaemonSet", "api-5xx77"),
    ("StatefulSet", "db"),
    ("CronJob", "mail"),
]


@pytest.mark.parametrize(
    ("name", "owner", "expected"),
    [
        ("api-7c9d8b5f4-x7k2p", None, "api"),
        ("api-worker-7c9d8b5f4-x7k2p", None, "api-worker"),
        ("api-redis-x7k2p", None, None),
        ("api-5xx77-x7k2p", None, None),
        ("api-5xx77-x7k2p", ("DaemonSet", "api-5xx77"), "api-5xx77"),
        ("db-12", None, "db"),
        ("db-backup-0", None, None),
        ("mail-29472160-q4smw", None, "mail"),
        ("anything", ("ReplicaSet", "api-worker-7c9d8b5f4"), "api-worker"),
        ("anything", ("Job", "mail-29472160"), "mail"),
        ("db-0", ("Pod", "db-0"), None),
    ],
)
def test_a_pod_that_is_gone_is_named_only_when_there_is_one_answer(name, owner, expected):
    [naming] = namings(snapshot(*(pod(f"p{number}", owner=each) for number, each in enumerate(OWNERS))))
    found = naming.workload_of(name, {name: [Workload("shop", *owner)]} if owner else {})
    assert (found and found.name) == expected


def seconds_of(query):
    return float(query.get("end", 0)) - float(query.get("start", 0))


@pytest.fixture
def server(tmp_path):
    """Records what it is asked, and has no series. It refuses ranges of over `longest` seconds, as Mimir can."""

    async def answer(request):
        query = {key: value for key, [value] in parse_qs(urlsplit(request.path_qs).query).items()}
        mock.seen.append((request.path, request.headers, query))
        if mock.status != 200 or seconds_of(query) > mock.longest:
            return web.Response(status=422 if mock.status == 200 else mock.status, text="no")
        return web.Response(text=json.dumps({"status": "success", "data": {"result": []}}))

    ca = Authority(tmp_path, "ca")
    mock = WebServer(answer, "127.0.0.1", free_port(), ca.server_context("127.0.0.1")).start()
    mock.seen, mock.status, mock.longest = [], 200, 10**7
    url = f"--prometheus.url=https://127.0.0.1:{mock.port}/prefix"
    mock.flags = ["--from", saved(tmp_path / "pods.json", pod()), url, f"--prometheus.ca-file={ca.file}"]
    yield mock
    mock.stop()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--prometheus.bearer-token-file={}"], "Bearer s3cret"),
        (
            ["--prometheus.username=me", "--prometheus.password-file={}"],
            f"Basic {base64.b64encode(b'me:s3cret').decode()}",
        ),
        (["--prometheus.header=Authorization: @{}"], "s3cret"),
        ([], None),
    ],
)
def test_secrets_come_from_files_and_every_query_is_narrowed(server, tmp_path, flags, expected):
    (secret := tmp_path / "secret").write_text("s3cret\n")
    extra = ["--prometheus.header=X-Scope-OrgID: team", '--prometheus.selector=cluster="prod"']
    result = cli("metrics", *server.flags, *extra, *(flag.format(secret) for flag in flags))
    assert result.exit_code == 0
    assert "backfill found no container_memory_working_set_bytes" in result.stderr
    for path, headers, query in server.seen:
        assert path in ("/prefix/api/v1/query", "/prefix/api/v1/query_range")
        assert (headers.get("Authorization"), headers["X-Scope-OrgID"]) == (expected, "team")
        assert query.keys() <= {"query", "time", "start", "end", "step"}  # Google refuses others
        assert 'cluster="prod"' in query["query"]
    assert 0 < len(server.seen) <= 14  # fewer than one a day


def test_a_query_that_is_too_large_is_halved_and_all_14_days_are_still_read(server):
    server.longest = 7 * 3600
    assert cli("metrics", *server.flags).exit_code == 0
    answered = [query for _, _, query in server.seen if "end" in query and seconds_of(query) <= server.longest]
    slots = {at for each in answered for at in range(int(each["start"]), int(each["end"]) + 1, 300)}
    assert len(slots) == 14 * 288 + 1  # with the slot before
    assert len(answered) < 2 * 14 * 24 / 7
    assert sum(seconds_of(query) > server.longest for _, _, query in server.seen) < 10


def test_a_refusal_or_an_unknown_ca_stops_a_one_shot_command(server):
    assert "is not trusted" in cli("report", *server.flags[:-1]).stderr
    server.status = 401
    result = cli("report", *server.flags)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "cannot read history from Prometheus: HTTP 401" in result.stderr
