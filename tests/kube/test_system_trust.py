"""The command imports aiohttp without the system's CAs. A call that names no CA must still trust those, and no more."""

import asyncio
import os
import sys

import pytest
import trustme

from tests.kube.mock_server import CA, MockServer

SCRIPT = """
import asyncio, sys
from fitgauge.cli.main import fitgauge
fitgauge.get_command(None, "serve")
from fitgauge.net.endpoint import get_answer, new_session

async def call():
    async with new_session() as session:
        await get_answer(session, sys.argv[1], 60)

asyncio.run(call())
"""


@pytest.mark.parametrize(("authority", "trusted"), [(CA, True), (trustme.CA(), False)])
async def test_the_systems_authorities_decide(tmp_path, authority, trusted):
    authority.cert_pem.write_to_path(tmp_path / "system.pem")
    env = os.environ | {"SSL_CERT_FILE": str(tmp_path / "system.pem")}
    async with MockServer() as server:
        command = sys.executable, "-c", SCRIPT, server.url
        process = await asyncio.create_subprocess_exec(*command, env=env, stderr=asyncio.subprocess.PIPE)
        _, errors = await process.communicate()
    assert (bool(server.seen), b"CERTIFICATE_VERIFY_FAILED" in errors) == (trusted, not trusted), errors
