"""Runs the user's own helm, kustomize, kubectl and git. Every tool's environment and limits are set here.

A tool sees only copies in the checkout's scratch folder, and is started there: never in the checkout, where it would
find configuration, and take a name for a path.
"""

import contextlib
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from fitgauge.errors import CannotEditError, without_credentials
from fitgauge.gitops.checkout import Checkout, real

SECONDS = 300
MAX_MEMORY_BYTES = 1 << 30
MAX_OUTPUT_BYTES = 64 << 20
_MAX_FILE_BYTES = 256 << 20  # of any file that a tool writes, such as the pack of a clone
_MESSAGE_BYTES = 1 << 20
# Version managers' shims find the real program through these.
_ALWAYS = ("HOME", "ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME")
# Where the logins and CAs are kept, and the way out of the network. Tokens and keys in variables are not passed on.
_FOR_PULLS = (
    *("HELM_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_DATA_HOME", "HELM_PLUGINS", "DOCKER_CONFIG"),
    *("HELM_REGISTRY_CONFIG", "HELM_REPOSITORY_CONFIG", "HELM_REPOSITORY_CACHE"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO", "GIT_CONFIG_GLOBAL", "SSH_AUTH_SOCK"),
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_OUT_OF_MEMORY = re.compile(r"out of memory|cannot allocate memory")


def find_tool(checkout: Checkout, program: str) -> str | None:
    return shutil.which(program, path=_search_path(checkout))


def run_tool(
    checkout: Checkout,
    program: str,
    arguments: Sequence[str | Path],
    *,
    stdin: str = "",
    pulling: Mapping[str, str] | None = None,
) -> str:
    """With no shell. Pass a name as `--flag=name` or after `--`, so that it is never taken for an option.

    Only with `pulling`, which are further variables, does the tool get what a pull needs.
    """
    found = find_tool(checkout, program)
    if found is None:
        where = ", outside the checkout" if shutil.which(program) else ""
        raise CannotEditError(f"{program} is not on the PATH{where}")
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as messages:
        try:
            process = subprocess.Popen(
                [found, *arguments],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=messages,
                cwd=checkout.scratch,
                env=_environment(checkout, pulling),
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise CannotEditError(f"cannot run {program}", str(error)) from None
        with process:
            _wait(process, program, stdin)
        if output.seek(0, os.SEEK_END) > MAX_OUTPUT_BYTES:
            raise CannotEditError(f"{program} gave more than the limit of {MAX_OUTPUT_BYTES >> 20} MiB")
        if process.returncode:
            raise _failure(checkout, program, messages)
        output.seek(0)
        return output.read().decode(errors="replace")


def _wait(process: subprocess.Popen[bytes], program: str, stdin: str) -> None:
    try:
        if sys.platform == "linux":  # a template or a nest of aliases can ask for any amount
            for limit, most in ((resource.RLIMIT_DATA, MAX_MEMORY_BYTES), (resource.RLIMIT_FSIZE, _MAX_FILE_BYTES)):
                with contextlib.suppress(OSError, ValueError):  # it has ended, or has a lower limit
                    resource.prlimit(process.pid, limit, (most, most))
        process.communicate(stdin.encode(), timeout=SECONDS)
    except subprocess.TimeoutExpired:
        raise CannotEditError(f"{program} gave no answer in {SECONDS} s") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)  # with the helm that kustomize started


def _failure(checkout: Checkout, program: str, messages: IO[bytes]) -> CannotEditError:
    """Tools quote their input when they fail."""
    messages.seek(0)
    lines = messages.read(_MESSAGE_BYTES).decode(errors="replace").splitlines()
    said = " ".join(word for line in lines if not line.startswith("# Warning:") for word in line.split())
    if _OUT_OF_MEMORY.search(said):
        return CannotEditError(f"{program} needs more than the limit of {MAX_MEMORY_BYTES >> 30} GiB of memory")
    said = re.sub(rf"{re.escape(str(checkout.scratch))}/\w*/?", "", without_credentials(said))
    return CannotEditError(f"{program} failed", said if len(said) <= 600 else f"{said[:300]} ... {said[-300:]}")


def _environment(checkout: Checkout, pulling: Mapping[str, str] | None) -> dict[str, str]:
    scratch = str(checkout.scratch)
    own = {
        "PATH": _search_path(checkout),
        "TMPDIR": scratch,
        "KUBECONFIG": f"{scratch}/no-cluster",
        # Go collects garbage before it meets the memory limit, and has few threads' stacks to count.
        "GOMEMLIMIT": str(MAX_MEMORY_BYTES * 2 // 3),
        "GOMAXPROCS": "4",
    }
    places = _ALWAYS if pulling is None else _ALWAYS + _FOR_PULLS
    kept = {name: os.environ[name] for name in places if _is_runners_own(checkout, os.environ.get(name, ""))}
    if pulling is None:
        own |= {"HELM_PLUGINS": f"{scratch}/no-plugins", "HELM_NO_PLUGINS": "1"}
    else:
        own |= {name: os.environ[name] for name in _PROXIES if name in os.environ} | dict(pulling)
    return {"HOME": scratch} | kept | own


def _search_path(checkout: Checkout) -> str:
    return os.pathsep.join(each for each in os.get_exec_path() if _is_runners_own(checkout, each))


def _is_runners_own(checkout: Checkout, place: str) -> bool:
    """CI may put a folder of the checkout on the PATH, or make the checkout its HOME."""
    if not os.path.isabs(place):
        return False
    return not checkout.has_git or not any(
        each.is_relative_to(checkout.root) for each in (Path(place), real(Path(place)))
    )
