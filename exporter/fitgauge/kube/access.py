"""Where the API server is and who we are to it, as a kubeconfig or a pod's service account says."""

from typing import Any

import msgspec


class _Entry(msgspec.Struct, frozen=True, kw_only=True, rename="kebab"):
    def __repr__(self) -> str:  # entries hold secrets, and a repr can end up in a log
        return f"<{type(self).__name__}>"


class Extension(_Entry, frozen=True):
    name: str = ""
    extension: Any = None


class ClusterEntry(_Entry, frozen=True, omit_defaults=True):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Extension, ...] = ()


class EnvironmentVariable(_Entry, frozen=True):
    name: str
    value: str = ""


class ExecPlugin(_Entry, frozen=True, rename="camel"):
    command: str
    api_version: str = "client.authentication.k8s.io/v1beta1"
    args: tuple[str, ...] = ()
    env: tuple[EnvironmentVariable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False


class AuthProvider(_Entry, frozen=True):
    name: str
    config: dict[str, str] = {}


class UserEntry(_Entry, frozen=True):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: bytes = b""
    client_key: str = ""
    client_key_data: bytes = b""
    username: str = ""
    password: str = ""
    exec: ExecPlugin | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class Access(msgspec.Struct, frozen=True):
    """One cluster and one user. Paths are absolute."""

    cluster: ClusterEntry
    user: UserEntry
    origin: str
    """For messages: the kubeconfig context, or the service account."""
