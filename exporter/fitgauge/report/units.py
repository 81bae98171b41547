"""Cells as a person reads them."""

from datetime import UTC, datetime

from fitgauge.report.model import Cell, Unit


def show(cell: Cell, unit: Unit) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    sign, size = "-" if cell < 0 else "", abs(cell)
    if unit == "cores":
        return sign + (
            _digits(size) if size >= 0.9995 or not size else f"{size * 1000:.0f}m" if size >= 5e-4 else "<1m"
        )
    if unit == "bytes":
        for suffix, factor in (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10)):
            if size >= factor:
                return f"{sign}{_digits(size / factor)}{suffix}"
    if unit == "seconds":
        suffix, factor = next((pair for pair in (("d", 86400), ("h", 3600), ("min", 60)) if size >= pair[1]), ("s", 1))
        return f"{round(size / factor, 1):g} {suffix}"
    if unit == "time":
        return datetime.fromtimestamp(cell, UTC).strftime("%Y-%m-%d %H:%M")
    return f"{cell:.0%}" if unit == "share" else f"{_digits(cell)}x" if unit == "ratio" else f"{cell:,.0f}"


def in_words(amount: float, unit: Unit) -> str:
    if unit != "cores":
        return show(amount, unit)
    return f"{show(amount, unit)} {'cores' if amount > 1 else 'core' if amount == 1 else 'of CPU'}"


def rfc3339(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def printable(text: str) -> str:
    """Control characters spelt out, so that text from the cluster can't drive a terminal or break XML."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _digits(number: float) -> str:
    return f"{number:.0f}" if number >= 100 else f"{number:.3g}"
