"""Asks `auth_provider`, in a child process, for what a credential plugin issues."""

import asyncio
import contextlib
import os
import signal
import sys
from datetime import datetime
from typing import Any

import msgspec

from fitgauge.kube.access import AuthProvider, ClusterEntry, ExecPlugin
from fitgauge.net.errors import CredentialsError

PLUGIN_TIMEOUT_SECONDS = 120.0  # long enough to sign in through a browser


class Issued(msgspec.Struct, frozen=True, rename="camel"):
    """The status of an ExecCredential."""

    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _Answer(msgspec.Struct):
    status: Issued = Issued()
    failure: str = ""
    cannot_run: str = ""


async def run_exec_plugin(plugin: ExecPlugin, cluster: ClusterEntry, ca: bytes) -> Issued:
    cluster = msgspec.structs.replace(cluster, certificate_authority="", certificate_authority_data=ca)
    request: dict[str, Any] = {"exec": plugin, "cluster": cluster if plugin.provide_cluster_info else {}}
    return await _issue(f"credential plugin {plugin.command}", request, plugin.install_hint)


async def run_auth_provider(provider: AuthProvider) -> Issued:
    return await _issue(f"auth-provider {provider.name}", {"provider": provider})


async def _issue(name: str, request: dict[str, Any], install_hint: str = "") -> Issued:
    try:
        answer = msgspec.json.decode(await _run_child(request), type=_Answer)
    except TimeoutError:
        raise CredentialsError(f"{name} gave no answer in {PLUGIN_TIMEOUT_SECONDS:g} s") from None
    except OSError as error:
        answer = _Answer(cannot_run=str(error.strerror))
    except (msgspec.MsgspecError, UnicodeError) as error:
        answer = _Answer(failure=f"did not print an ExecCredential: {error}")
    if answer.cannot_run:
        raise CredentialsError(f"cannot run {name}: {answer.cannot_run}. {' '.join(install_hint.split())}".strip())
    if answer.failure:
        raise CredentialsError(f"{name} {answer.failure}")
    issued = answer.status
    if not issued.token and not (issued.client_certificate_data and issued.client_key_data):
        raise CredentialsError(f"{name} gave neither a token nor a client certificate with its key")
    return issued


async def _run_child(request: dict[str, Any]) -> bytes:
    # At a terminal the plugin may prompt, as under kubectl, and for that it must stay in our process group.
    # Elsewhere it gets a group of its own, so that it can be ended with all that it started.
    console = None if os.isatty(0) else asyncio.subprocess.DEVNULL
    own_group = not os.isatty(0) and not os.isatty(2)
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "fitgauge.kube.auth_provider"),
        env=os.environ | {"FITGAUGE_PLUGIN_REQUEST": msgspec.json.encode(request).decode()},
        stdin=console,
        stdout=asyncio.subprocess.PIPE,
        stderr=console,
        start_new_session=own_group,
    )
    try:
        return (await asyncio.wait_for(process.communicate(), PLUGIN_TIMEOUT_SECONDS))[0]
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                (os.killpg if own_group else os.kill)(process.pid, signal.SIGKILL)
            await process.wait()
