"""Gives freed memory back to the system once the cluster has shrunk, which glibc does not do by itself."""

import ctypes

_SHRUNK_TO = 0.9
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it


class Trimmer:
    """Not after every tick: the next one would have to fault the same pages in again."""

    def __init__(self) -> None:
        self._most_pods = 0

    def trim_if_shrunk(self, pods: int) -> None:
        self._most_pods = max(self._most_pods, pods)
        if _malloc_trim and pods < self._most_pods * _SHRUNK_TO:
            self._most_pods = pods
            _malloc_trim(ctypes.c_size_t(0))
