"""Chooses between a kubeconfig and the pod's service account.

`kubernetes` is imported only once there is a cluster to read: it costs 17 MiB and a quarter of a second.
"""

import os
from pathlib import Path

from fitgauge.errors import ConfigError
from fitgauge.kube.access import Access, ClusterEntry, UserEntry
from fitgauge.model.imports import import_without

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class NoClusterError(ConfigError):
    pass


def in_cluster() -> bool:
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST"))


def find_access(kubeconfig: str | Path | None = None, context: str | None = None) -> Access:
    """What the user named (a flag, then $KUBECONFIG), else the service account, else ~/.kube/config."""
    if kubeconfig:
        return _from_kubeconfig([Path(kubeconfig).expanduser()], context)
    listed = [Path(entry).expanduser() for entry in os.environ.get("KUBECONFIG", "").split(os.pathsep) if entry]
    if not listed and not context and in_cluster() and (SERVICE_ACCOUNT / "token").exists():
        return _from_service_account()
    candidates = listed or [Path(os.path.expanduser("~/.kube/config"))]
    # Like kubectl, pass over the entries of $KUBECONFIG that do not exist.
    if found := [path for path in candidates if os.path.exists(path)]:
        return _from_kubeconfig(found, context)
    no_token = f", and no service account token in {SERVICE_ACCOUNT}" if in_cluster() and not listed else ""
    raise NoClusterError(
        f"no cluster to read: there is no kubeconfig at {', '.join(map(str, candidates))}{no_token}. "
        "Pass --kubeconfig, read saved files with --from, or try --demo"
    )


def _import_kubernetes() -> None:
    """Google's library adds 10 MiB and 0.1 s. Only the child process that runs an auth provider needs it."""
    import_without("kubernetes", "google.auth")


def _from_kubeconfig(paths: list[Path], context: str | None) -> Access:
    _import_kubernetes()
    from fitgauge.kube.kubeconfig import read_kubeconfig

    return read_kubeconfig(paths, context)


def _from_service_account() -> Access:
    _import_kubernetes()
    from kubernetes.client import Configuration
    from kubernetes.config import ConfigException
    from kubernetes.config.incluster_config import InClusterConfigLoader

    token, found = str(SERVICE_ACCOUNT / "token"), Configuration()
    address = {
        "KUBERNETES_SERVICE_HOST": os.environ["KUBERNETES_SERVICE_HOST"].strip("[]"),
        "KUBERNETES_SERVICE_PORT": os.environ.get("KUBERNETES_SERVICE_PORT") or "443",
    }
    try:
        InClusterConfigLoader(token, str(SERVICE_ACCOUNT / "ca.crt"), environ=address).load_and_set(found)
    except (ConfigException, OSError, UnicodeError) as error:
        raise ConfigError(f"the service account in {SERVICE_ACCOUNT}: {error}") from None
    # On the cluster's own network, gzip costs both sides more than it saves.
    cluster = ClusterEntry(server=found.host, certificate_authority=str(found.ssl_ca_cert), disable_compression=True)
    return Access(cluster, UserEntry(token_file=token), "the pod's service account")
