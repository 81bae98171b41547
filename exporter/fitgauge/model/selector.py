"""Kubernetes label selectors."""

import re
from collections.abc import Mapping

from fitgauge.model.record import Record

OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
NODE_OPERATORS = (*OPERATORS, "Gt", "Lt")
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_KEY = r"([A-Za-z0-9][\w./-]*)"
_TERM = re.compile(rf"\s*(?:!\s*{_KEY}|{_KEY}(?:\s*(==?|!=)\s*([\w.-]*)|\s+(in|notin)\s*\(([\w\s.,-]*)\))?)\s*(?:,|$)")


class Requirement(Record, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.operator == "In":
            return labels.get(self.key) in self.values
        if self.operator == "NotIn":
            return labels.get(self.key) not in self.values
        if self.operator in ("Gt", "Lt"):
            return self._compares(labels.get(self.key, ""))
        return (self.key in labels) == (self.operator == "Exists")

    def _compares(self, label: str) -> bool:
        if len(self.values) != 1 or not _INTEGER.fullmatch(label) or not _INTEGER.fullmatch(self.values[0]):
            return False
        return int(label) > int(self.values[0]) if self.operator == "Gt" else int(label) < int(self.values[0])


class Selector(Record, frozen=True):
    """With no requirement it matches everything."""

    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)


def parse_selector(text: str) -> Selector:
    """Read the form that `kubectl --selector` takes."""
    requirements = []
    text = text.strip()
    position = 0
    while position < len(text):
        term = _TERM.match(text, position)
        if not term:
            raise ValueError(f"{text!r} is not a label selector (such as role=worker,zone in (a,b))")
        absent, key, sign, value, word, values = term.groups()
        if sign or word:
            operator = "NotIn" if sign == "!=" or word == "notin" else "In"
            listed = (value,) if sign else tuple(item.strip() for item in values.split(","))
            requirements.append(Requirement(key, operator, listed))
        else:
            requirements.append(Requirement(absent or key, "DoesNotExist" if absent else "Exists"))
        position = term.end()
    return Selector(tuple(requirements))
