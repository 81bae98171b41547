"""The size of a database's cache, which fills only as data is read, so that weeks of usage may not show it."""

import re

from fitgauge.model.runtime import Runtime
from fitgauge.sources.cluster.decode.launch import HIDDEN, Launch

_POSTGRES_PAGE = 8192
# Each setting as a flag, a variable's name or a line of a config, and the bytes that a bare number counts.
_SETTINGS = {
    r"innodb[-_]buffer[-_]pool[-_]size": 1,
    r"shared[-_]buffers": _POSTGRES_PAGE,
    r"cache_?size_?gb": 2**30,  # WiredTiger's
    r"wiredTigerEngineConfigString[^\n]{0,200}?cache_size": 1,
}
_VALUE = rf"""["' :=]{{1,8}}(?:({HIDDEN})|([0-9]{{0,19}}\.?[0-9]{{1,19}})(?: ?(?:((?a:[kmgt]))i?)?(b)?\b)?)"""
_PATTERNS = [(re.compile(setting + _VALUE, re.IGNORECASE), unit) for setting, unit in _SETTINGS.items()]
_POSTGRES_FLAG = re.compile(rf"\b(?:postgres|postmaster) (?:[^\n]{{0,2000}}? )?(?-i:-B){_VALUE}", re.IGNORECASE)


def read_cache(launch: Launch) -> Runtime | None:
    """Images pass variables on as flags, and which one wins depends on the image, so the largest counts."""
    text = "\n".join([" ".join(launch.words), *(f"{name}={value}" for name, value in launch.variables.items())])
    if not ("buffer" in text.lower() or "cache" in text.lower() or "-B" in launch.words):
        return None  # as for most containers, without a search for each setting
    patterns = [*_PATTERNS, (_POSTGRES_FLAG, _POSTGRES_PAGE)] if "-B" in launch.words else _PATTERNS
    sizes, unreadable = [], False
    for pattern, bare_unit in patterns:
        for hidden, number, prefix, in_bytes in pattern.findall(text):
            unit = 1024 ** " kmgt".index(prefix.lower() or " ") if prefix or in_bytes else bare_unit
            sizes.append(float(number or 0) * unit)
            unreadable |= bool(hidden)
    return Runtime(cache=max(sizes) or None, unreadable=unreadable) if sizes else None
