"""Reads --web.config.file, which has the keys of Prometheus' exporter-toolkit."""

import difflib
import re
import ssl
from pathlib import Path
from typing import Any

import msgspec

from fitgauge.errors import ConfigError

_VERSIONS = {"TLS12": ssl.TLSVersion.TLSv1_2, "TLS13": ssl.TLSVersion.TLSv1_3}
_CLIENT_AUTH = {
    "NoClientCert": ssl.CERT_NONE,
    "VerifyClientCertIfGiven": ssl.CERT_OPTIONAL,
    "RequireAndVerifyClientCert": ssl.CERT_REQUIRED,
}
_BCRYPT_HASH = re.compile(r"\$2[aby]\$(0[4-9]|[12]\d|3[01])\$[./A-Za-z0-9]{21}[.Oeu][./A-Za-z0-9]{31}")


class TlsServerConfig(msgspec.Struct, frozen=True):
    cert_file: str
    key_file: str
    client_ca_file: str = ""
    client_auth_type: str = "NoClientCert"
    client_allowed_sans: tuple[str, ...] = ()
    min_version: str = "TLS12"
    max_version: str = "TLS13"


class WebConfig(msgspec.Struct, frozen=True):
    tls_server_config: TlsServerConfig | None = None
    basic_auth_users: dict[str, str] = {}

    def files(self, folder: Path) -> list[Path]:
        tls = self.tls_server_config
        return [folder / name for name in (tls.cert_file, tls.key_file, tls.client_ca_file) if name] if tls else []


def read_web_config(path: Path) -> WebConfig:
    from fitgauge.kube.yaml_file import read_yaml_mapping  # brings in yaml

    mapping = read_yaml_mapping(path, keep_nulls=True)
    _refuse_other_keys(mapping, WebConfig, f"{path}")
    section = mapping.get("tls_server_config")
    _refuse_other_keys(section, TlsServerConfig, f"{path}: tls_server_config")
    # This is how a file looks that was cut short, or that a template left blank. It is no reason to serve unprotected.
    if not mapping:
        raise ConfigError(
            f"{path}: has neither tls_server_config nor basic_auth_users. To serve without, drop --web.config.file"
        )
    for key, value in (*mapping.items(), *(section.items() if isinstance(section, dict) else ())):
        if value in (None, {}, []):
            raise ConfigError(f"{path}: {key} has nothing under it. If the file is whole, remove that key")
    try:
        config = msgspec.convert(mapping, WebConfig)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{path}: {error}") from None
    for user, hashed in config.basic_auth_users.items():
        if not _BCRYPT_HASH.fullmatch(hashed):
            raise ConfigError(
                f"{path}: basic_auth_users: the password of {user!r} is not a bcrypt hash; "
                "make one with: htpasswd -nBC 10 '' | tr -d ':'"
            )
    if config.tls_server_config:
        _check_tls(config.tls_server_config, f"{path}: tls_server_config")
    return config


def server_context(tls: TlsServerConfig, config_path: Path) -> ssl.SSLContext:
    """Relative paths start from the config file's folder."""
    folder, place = config_path.parent, f"{config_path}: tls_server_config"
    for key in ("cert_file", "key_file", "client_ca_file"):
        if name := getattr(tls, key):
            try:
                (folder / name).open("rb").close()
            except OSError as error:
                raise ConfigError(f"{place}: {key}: cannot read {folder / name}: {error.strerror}") from None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = _VERSIONS[tls.min_version]
    context.maximum_version = _VERSIONS[tls.max_version]
    context.verify_mode = _CLIENT_AUTH[tls.client_auth_type]
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # like Go, trust an intermediate that is named as the CA
    try:
        # Without a password, OpenSSL would prompt for an encrypted key.
        context.load_cert_chain(folder / tls.cert_file, folder / tls.key_file, password="")
    except OSError:
        raise ConfigError(f"{place}: cert_file and key_file are not a matching, unencrypted PEM pair") from None
    if tls.client_ca_file:
        try:
            context.load_verify_locations(folder / tls.client_ca_file)
        except OSError:
            raise ConfigError(f"{place}: client_ca_file holds no PEM certificate") from None
    return context


def _refuse_other_keys(mapping: Any, shape: type[msgspec.Struct], place: str) -> None:
    """A key that is ignored could leave the exporter less protected than its owner believes."""
    known = shape.__struct_fields__
    for key in mapping if isinstance(mapping, dict) else ():
        if key not in known:
            close = difflib.get_close_matches(str(key), known, n=1, cutoff=0.8)
            hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"
            raise ConfigError(f"{place}: key {key!r} is unknown or not implemented; {hint}")


def _check_tls(tls: TlsServerConfig, place: str) -> None:
    for key, choices in (("client_auth_type", _CLIENT_AUTH), ("min_version", _VERSIONS), ("max_version", _VERSIONS)):
        if getattr(tls, key) not in choices:
            raise ConfigError(f"{place}: {key} {getattr(tls, key)!r} is not supported; use one of {', '.join(choices)}")
    if _VERSIONS[tls.min_version] > _VERSIONS[tls.max_version]:
        raise ConfigError(f"{place}: min_version is above max_version")
    verifies = tls.client_auth_type != "NoClientCert"
    if verifies and not tls.client_ca_file:
        raise ConfigError(f"{place}: client_auth_type {tls.client_auth_type} needs client_ca_file")
    if not verifies and (tls.client_ca_file or tls.client_allowed_sans):
        raise ConfigError(
            f"{place}: client_ca_file and client_allowed_sans do nothing "
            "without client_auth_type: RequireAndVerifyClientCert"
        )
