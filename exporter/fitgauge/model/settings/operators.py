"""Where an operator's resource holds a container's resources, and which workload it makes of it."""

import re

from fitgauge.model.settings.section import Section

_FIELD = re.compile(r"[\w-]+(\[\])?(\.[\w-]+(\[\])?)*")


class Operator(Section, frozen=True):
    group: str
    kind: str
    field: str  # dotted; `[]` stands for each item of a list
    workload_kind: str  # this and the next are glob patterns, with spaces between alternatives
    # {name} is the resource's name, {item} the first list item's, and {label:KEY} one of its labels.
    workload: str = "{name}"
    container: str = ""  # by default the name of the last list item in `field`
    least_memory_field: str = ""  # a setting that the memory request must not be under

    def __post_init__(self) -> None:
        for text in filter(None, (self.field or "?", self.least_memory_field)):
            if not _FIELD.fullmatch(text):
                raise ValueError(f"{text!r} is not a field's path (such as spec.nodeSets[].resources)")
        if not self.container and "[" not in self.field:
            raise ValueError("container is needed where field goes through no list")
