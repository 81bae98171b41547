"""The child process in which the `kubernetes` package runs an exec plugin or a legacy `auth-provider`.

The package sets no deadline on either, and unlike a thread a process can be ended.
"""

import json
import os
import re
import sys
from typing import Any

import certifi
from kubernetes.client import Configuration
from kubernetes.config import load_kube_config_from_dict
from kubernetes.config.exec_provider import ExecProvider
from kubernetes.config.kube_config import ConfigNode


def issue_token(provider: dict[str, Any]) -> str:
    if provider["name"] == "oidc":
        # With no CA named, the library would send the refresh token over unverified TLS.
        provider["config"].setdefault("idp-certificate-authority", certifi.where())
    kubeconfig = {
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": {}}],
        "users": [{"name": "only", "user": {"auth-provider": provider}}],
    }
    configuration = Configuration()
    load_kube_config_from_dict(kubeconfig, "only", configuration, persist_config=False)
    return str(configuration.get_api_key_with_prefix("BearerToken") or "").removeprefix("Bearer ").strip()


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    try:
        if "provider" in request:
            return {"status": {"token": issue_token(request["provider"])}}
        # Not through the library's loader, which only logs a failure, and writes a client key to a file.
        plugin = ExecProvider(ConfigNode("exec", request["exec"]), None, ConfigNode("cluster", request["cluster"]))
        return {"status": plugin.run()}
    except Exception as error:  # the library has no common base class, and the parent wants one line
        if isinstance(error, OSError) and "exec" in request:
            return {"cannot_run": error.strerror}
        text = " ".join(str(error).split())
        if exited := re.fullmatch(r"exec: process returned (-?\d+)\.? ?(.*)", text):
            return {"failure": f"exited with status {exited[1]}: {exited[2][-300:]}".rstrip(": ")}
        failure = "did not print an ExecCredential" if "exec" in request else "failed"
        return {"failure": f"{failure}: {text.removeprefix('exec: ')[-300:]}"}


def main() -> None:
    # The library lets a plugin prompt if sys.stdout is a terminal, and ours is the pipe to the parent.
    to_parent, sys.stdout = sys.stdout, sys.stderr
    print(json.dumps(_answer(json.loads(os.environ.pop("FITGAUGE_PLUGIN_REQUEST")))), file=to_parent, flush=True)


if __name__ == "__main__":
    main()
