"""What is wrong with a container's resources whatever it has used, so in a new workload too."""

import re
from collections.abc import Iterator
from typing import Any

from fitgauge.manifests.containers import FIELDS, UNREADABLE, Declared, Field
from fitgauge.manifests.objects import Object
from fitgauge.model.pod import Amounts
from fitgauge.model.quantity import parse_quantity
from fitgauge.model.resources import DECLARED
from fitgauge.yamltext import at

_FILLED_IN_LATER = re.compile(r"[${<%@]|__|^ENC\[|^[A-Z_]+$")
_LIKE_AN_AMOUNT = re.compile(r"[-+]?[\d.,_]{1,12} ?[A-Za-z]{0,5}")
_LEAST_BYTES = 2**20


def faults(found: Object, declared: Declared) -> Iterator[tuple[Field, str]]:
    """Each with its cause. A sidecar's annotations are its injector's to judge."""
    if declared.annotated:
        return
    for field in FIELDS:
        written = at(found, (*declared.path, *field))
        if written is not None and (fault := _fault(field, written)):
            # Any other text may be a secret that a replacement or a template put there.
            amount = f" of {written}" if _LIKE_AN_AMOUNT.fullmatch(str(written)) else ""
            yield field, f"the {DECLARED[field.resource].word} {field.side.removesuffix('s')}{amount} {fault}"
    if declared.stated != UNREADABLE:
        yield from requests_over_limits(declared.in_effect)


def why_unreadable(found: Object, declared: Declared) -> str:
    if variable := re.search(r"\$\{\w+", str(at(found, declared.path))):
        return f"its resources have the variable {variable[0]}}}, which has no value in Git"
    return "its resources in Git are not plain quantities"


def requests_over_limits(amounts: Amounts) -> Iterator[tuple[Field, str]]:
    for name, resource in DECLARED.items():
        request, limit = amounts.request(name) or 0, amounts.limit(name) or 0
        if 0 < limit < request:
            both = (
                f"request of {resource.format(request)} is over the {resource.word} limit of {resource.format(limit)}"
            )
            yield Field("limits", name), f"the {resource.word} {both}, which the API server refuses"


def _fault(field: Field, written: Any) -> str:
    try:
        amount = parse_quantity(written)
    except ValueError:
        return "" if _FILLED_IN_LATER.search(str(written)) else "is no quantity, which the API server refuses"
    if field.resource == "memory" and 0 < amount < _LEAST_BYTES and str(written)[-1] in "m0123456789":
        return f"is in {'thousandths of a byte' if str(written).endswith('m') else 'bytes'}; was Mi meant?"
    return ""
