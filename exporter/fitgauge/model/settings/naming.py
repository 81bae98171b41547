"""How pods, containers and nodes are named and grouped."""

import re
from typing import Annotated

from msgspec import Meta, field

from fitgauge.model.settings.section import Section

_LABEL_KEY = re.compile(r"([a-z0-9.-]+/)?[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", re.ASCII)


class WorkloadSettings(Section, frozen=True):
    group_by_labels: tuple[str, ...] = ()
    max_exported: Annotated[int, Meta(ge=1)] = 50_000


class SidecarSettings(Section, frozen=True):
    names: tuple[str, ...] = ()  # container name patterns, counted under the product `other`
    products: dict[str, tuple[str, ...]] = field(default_factory=dict)  # name patterns, by product


class NodePoolSettings(Section, frozen=True):
    labels: tuple[str, ...] = ()  # tried before the known ones


class TeamSettings(Section, frozen=True):
    labels: tuple[str, ...] = ()  # the first that the pod has, else the first that its namespace has

    def __post_init__(self) -> None:
        for key in self.labels:
            if not _LABEL_KEY.fullmatch(key):
                raise ValueError(f"{key!r} is not the name of a label; give names alone, as in [team, owner]")
