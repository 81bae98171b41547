"""Tokens, passwords, certificates and keys."""

import errno
from pathlib import Path

MAX_BYTES = 16 << 20


def read_small_file(path: Path) -> bytes:
    """Raises OSError, also for a wrong path that leads to a device or a dump."""
    with path.open("rb") as file:
        content = b""
        while step := file.read(1 << 20):
            content += step
            if len(content) > MAX_BYTES:
                raise OSError(errno.EFBIG, f"larger than the limit of {MAX_BYTES >> 20} MiB")
    return content
