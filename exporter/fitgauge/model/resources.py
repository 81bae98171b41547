"""The two resources that are sized, and their names in metrics, reports and dashboards."""

from typing import Literal

RESOURCES = ("cpu", "memory")
UNIT_OF: dict[str, Literal["cores", "bytes"]] = {"cpu": "cores", "memory": "bytes"}
NOUN_OF = {"cpu": "CPU", "memory": "Memory"}
