"""Kubernetes quantities, as floats in base units (cores, bytes).

The parser is our own, since it must round as apimachinery does.
"""

import math
import re
from functools import lru_cache

_FORM = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:([KMGTPE]i)|[eE]([+-]?[0-9]+)|([numkMGTPE]?))")
_DECIMAL_EXPONENTS = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY_FACTORS = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60}
_NANO = 10**9
_LARGEST_BINARY = 2**63 - 1
_LONGEST_TEXT = 100
_LARGEST_EXPONENT = 150


class QuantityError(ValueError):
    pass


def parse_quantity(value: str | float) -> float:
    """Read a quantity as apimachinery does: to nano precision, rounding away from zero.

    Bare numbers and surrounding spaces are accepted, as in its JSON decoding.
    """
    if isinstance(value, str) and len(value) < 20 and value.isascii():
        # The forms that the metrics API writes, which would only flush the cache.
        if value[-1:] == "n" and value[:-1].isdigit():
            return int(value[:-1]) / _NANO
        if value[-2:] == "Ki" and len(value) < 17 and value[:-2].isdigit():
            return float(int(value[:-2]) * 1024)
    return _parse(str(value))


@lru_cache(maxsize=2048)
def _parse(text: str) -> float:
    match = _FORM.fullmatch(text.strip()) if len(text) <= _LONGEST_TEXT else None
    if not match or not (match[2] or match[3]):
        raise QuantityError(f"{text[:_LONGEST_TEXT]!r} is not a quantity (such as 250m, 1.5, 128Mi or 1G)")
    sign, whole, fraction, binary, exponent, suffix = match.groups("")
    power = int(exponent) if exponent else _DECIMAL_EXPONENTS[suffix]
    if power > _LARGEST_EXPONENT:
        raise QuantityError(f"the quantity {text!r} is too large")
    # Far enough below a nano, every value rounds up to the same one.
    power = max(power, -2 * _LARGEST_EXPONENT) - len(fraction) + 9
    digits = int(whole + fraction) * _BINARY_FACTORS.get(binary, 1)
    nanos: int = digits * 10**power if power >= 0 else -(-digits // 10**-power)
    if binary:
        nanos = min(nanos, _LARGEST_BINARY * _NANO)
    return (-nanos if sign == "-" else nanos) / _NANO


def ceil_to(value: float, per_unit: int = 1) -> int:
    """Whole units (or thousandths, with 1000), rounded up; the noise of a float sum does not round up."""
    return math.ceil(round(value * per_unit, 4))


def is_same_amount(one: float | None, other: float | None) -> bool:
    """The API server rounds a quantity up to a thousandth. One that is not set is the same only as another such."""
    if one is None or other is None:
        return one == other
    return abs(one - other) < 0.00099


def format_cpu(cores: float) -> str:
    """As a manifest would have it, rounded up to a millicore."""
    millicores = ceil_to(cores, 1000)
    return f"{millicores}m" if millicores % 1000 else str(millicores // 1000)


@lru_cache(4096)  # a page writes the same few amounts thousands of times
def format_memory(size: float) -> str:
    """As a manifest would have it, in the largest binary unit that is exact."""
    whole = ceil_to(size)
    for suffix, factor in reversed(_BINARY_FACTORS.items()):
        if whole and whole % factor == 0:
            return f"{whole // factor}{suffix}"
    return str(whole)
