"""Tokens, passwords, certificates and keys."""

from pathlib import Path

from fitgauge.net.errors import CredentialsError

MAX_BYTES = 16 << 20


def read_small_file(path: Path) -> bytes:
    """Raises CredentialsError, also for a wrong path that leads to a device or a dump."""
    content = b""
    try:
        with path.open("rb") as file:
            while step := file.read(1 << 20):
                content += step
                if len(content) > MAX_BYTES:
                    raise CredentialsError(f"cannot read {path}: larger than the limit of {MAX_BYTES >> 20} MiB")
    except OSError as error:
        raise CredentialsError(f"cannot read {path}: {error.strerror}") from None
    return content
