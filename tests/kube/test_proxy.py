import asyncio

import pytest
from yarl import URL

from fitgauge.errors import ConfigError
from fitgauge.net.errors import TransportError
from fitgauge.net.proxy import proxy_for
from tests.kube.mock_server import MockServer, server_context


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("192.0.2.1", "", False),
        ("192.0.2.1", "localhost, 192.0.2.0/24", True),
        ("192.0.2.1", "192.0.3.0/24,::/0", False),
        ("192.0.2.1", "192.0.2.1", True),
        ("192.0.2.1", "2.1", False),
        ("192.0.2.1:6443", "192.0.2.1:6443", True),
        ("192.0.2.1", "192.0.2.1:6443", False),
        ("[2001:db8::1]", "2001:db8::/32", True),
        ("[2001:db8::1]", "[2001:db8::1]:443", True),
        ("api.corp.invalid", "CORP.invalid", True),
        ("api.corp.invalid", "*.corp.invalid", True),
        ("corp.invalid", ".corp.invalid", False),
        ("acorp.invalid", "corp.invalid", False),
        ("api.invalid", "*", True),
        ("127.0.0.1", "", True),
        ("localhost", "", True),
    ],
)
def test_no_proxy_as_go_reads_it(monkeypatch, host, no_proxy, direct):
    monkeypatch.setenv("https_proxy", "proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)

    assert proxy_for(URL(f"https://{host}")) == (None if direct else URL("http://proxy.invalid:3128"))


def test_a_socks_proxy_is_refused_by_name():
    with pytest.raises(ConfigError, match=r"proxy-url .* socks5:// is not supported"):
        proxy_for(URL("https://api.invalid"), "socks5://127.0.0.1:1080")


async def tunnel_to(port, requests, verdict=b"200 OK"):
    async def copy(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def connect(reader, writer):
        requests.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 " + verdict + b"\r\n\r\n")
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)

    proxy = await asyncio.start_server(connect, "127.0.0.1", 0)
    return proxy, f"http://me:hunter2@127.0.0.1:{proxy.sockets[0].getsockname()[1]}"


@pytest.mark.parametrize("named_by", ["proxy-url", "HTTPS_PROXY"])
async def test_calls_go_through_the_proxy_which_never_sees_the_token(monkeypatch, named_by):
    requests = []
    async with MockServer(tls=server_context("api.invalid")) as server:
        proxy, url = await tunnel_to(server.port, requests)
        monkeypatch.setenv(*(("NO_PROXY", "*") if named_by == "proxy-url" else ("HTTPS_PROXY", url)))
        async with server.client(server="https://api.invalid", proxy_url=url * (named_by == "proxy-url")) as client:
            await client.get("/")
        proxy.close()

    assert requests[0].startswith("CONNECT api.invalid:443 ")
    assert "Basic bWU6aHVudGVyMg==" in requests[0]
    assert "t0ken" not in requests[0]
    assert server.tokens == ["t0ken"]


async def test_a_refusal_by_the_proxy_does_not_show_its_password():
    async with MockServer() as server:
        proxy, url = await tunnel_to(server.port, [], b"407 Who")
        async with server.client(proxy_url=url) as client:
            with pytest.raises(TransportError, match=r"the proxy refused .* HTTP 407$") as caught:
                await client.get("/")
        proxy.close()

    assert "hunter2" not in str(caught.value)
