"""Imports a library without an optional one that it would load, for the memory."""

import importlib
import sys


def import_without(module: str, unwanted: str) -> None:
    """`unwanted` can still be imported afterwards."""
    if unwanted in sys.modules:
        return
    sys.modules[unwanted] = None  # type: ignore[assignment]  # which makes its import fail
    try:
        importlib.import_module(module)
    finally:
        del sys.modules[unwanted]
