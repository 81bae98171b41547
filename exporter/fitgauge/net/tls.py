"""TLS contexts for our calls to servers."""

import contextlib
import os
import ssl
import tempfile
from collections.abc import Iterator

import msgspec

from fitgauge.net.errors import CredentialsError


class TlsMaterial(msgspec.Struct, frozen=True):
    """PEM contents. With no CA, the system's are trusted."""

    ca: bytes = b""
    certificate: bytes = b""
    key: bytes = b""
    verify: bool = True

    def __repr__(self) -> str:
        return "<TlsMaterial>"


def client_context(material: TlsMaterial) -> ssl.SSLContext:
    # Not create_default_context: from Python 3.13 its strict mode rejects the CAs of older clusters.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # like Go, trust an intermediate that is named as the CA
    if not material.verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif material.ca:
        try:
            context.load_verify_locations(cadata=material.ca.decode("ascii", errors="ignore"))
        except (ssl.SSLError, ValueError):
            raise CredentialsError("the certificate authority holds no PEM certificate") from None
    else:
        context.load_default_certs()
    if material.certificate or material.key:
        try:
            with _private_file(material.certificate + b"\n" + material.key) as path:
                context.load_cert_chain(path, password="")  # or OpenSSL would prompt for an encrypted key
        except ssl.SSLError:
            raise CredentialsError("the client certificate and key are not a matching, unencrypted PEM pair") from None
    return context


@contextlib.contextmanager
def _private_file(content: bytes) -> Iterator[str]:
    """`ssl` loads keys only from a path. On Linux this one never touches a disk, and needs none to be writable."""
    if hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd"):
        with os.fdopen(os.memfd_create("client-key"), "wb", buffering=0) as file:
            file.write(content)
            yield f"/proc/self/fd/{file.fileno()}"
    else:
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "client.pem")
            with open(path, "wb") as file:
                file.write(content)
            yield path
