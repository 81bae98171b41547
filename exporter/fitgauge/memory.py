"""Keeps glibc and asyncio from holding on to memory that nothing uses."""

import ctypes
from asyncio import sslproto

_SHRUNK_TO = 0.9
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it
_mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
_M_ARENA_MAX = -8


def share_one_arena() -> None:
    """Each thread would keep its own freed memory: 6 MiB at 10,000 pods. Under the GIL they don't contend for one."""
    if _mallopt:
        _mallopt(_M_ARENA_MAX, 1)


def shrink_tls_buffers() -> None:
    """asyncio fills 256 KiB for each connection, and there is one for each kind and namespace, and each scraper."""
    sslproto.SSLProtocol.max_size = 128 << 10


class Trimmer:
    """Gives memory back once the cluster has shrunk. Not after every tick: the next would fault it in again."""

    def __init__(self) -> None:
        self._most_pods = 0

    def trim_if_shrunk(self, pods: int) -> None:
        self._most_pods = max(self._most_pods, pods)
        if _malloc_trim and pods < self._most_pods * _SHRUNK_TO:
            self._most_pods = pods
            _malloc_trim(ctypes.c_size_t(0))
