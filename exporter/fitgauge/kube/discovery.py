"""Chooses between a kubeconfig and the pod's service account.

`kubernetes` costs 17 MiB and a quarter of a second, so only the child process that runs a credential plugin imports it.
"""

import os
from pathlib import Path

from fitgauge.errors import ConfigError
from fitgauge.kube.access import Access, ClusterEntry, UserEntry
from fitgauge.kube.kubeconfig import read_kubeconfig
from fitgauge.net.errors import CredentialsError
from fitgauge.net.small_file import read_small_file

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class NoClusterError(ConfigError):
    pass


def in_cluster() -> bool:
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST"))


def find_access(kubeconfig: str | Path | None = None, context: str | None = None) -> Access:
    """What the user named (a flag, then $KUBECONFIG), else the service account, else ~/.kube/config."""
    if kubeconfig:
        return read_kubeconfig([Path(kubeconfig).expanduser()], context)
    listed = [Path(entry).expanduser() for entry in os.environ.get("KUBECONFIG", "").split(os.pathsep) if entry]
    if not listed and not context and in_cluster() and (SERVICE_ACCOUNT / "token").exists():
        return _from_service_account()
    candidates = listed or [Path(os.path.expanduser("~/.kube/config"))]
    # Like kubectl, pass over the entries of $KUBECONFIG that do not exist.
    if found := [path for path in candidates if os.path.exists(path)]:
        return read_kubeconfig(found, context)
    no_token = f", and no service account token in {SERVICE_ACCOUNT}" if in_cluster() and not listed else ""
    raise NoClusterError(
        f"no cluster to read: there is no kubeconfig at {', '.join(map(str, candidates))}{no_token}. "
        "Pass --kubeconfig, read saved files with --from, or try --demo"
    )


def _from_service_account() -> Access:
    token, ca = SERVICE_ACCOUNT / "token", SERVICE_ACCOUNT / "ca.crt"
    try:
        for file in (token, ca):
            if not read_small_file(file):
                raise CredentialsError(f"{file.name} is empty")
    except CredentialsError as error:
        raise ConfigError(f"the service account in {SERVICE_ACCOUNT}: {error}") from None
    host, port = os.environ["KUBERNETES_SERVICE_HOST"].strip("[]"), os.environ.get("KUBERNETES_SERVICE_PORT") or "443"
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    # On the cluster's own network, gzip costs both sides more than it saves.
    cluster = ClusterEntry(server=server, certificate_authority=str(ca), disable_compression=True)
    return Access(cluster, UserEntry(token_file=str(token)), "the pod's service account")
