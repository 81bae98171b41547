"""Reads and edits YAML text by path, so that only the edited lines differ."""

from fitgauge.yamltext.data import InvalidYamlError, check_aliases, load, load_leniently
from fitgauge.yamltext.dumping import dump, dump_quoted
from fitgauge.yamltext.editing import line_of, origin, set_values, value_at
from fitgauge.yamltext.nodes import INSIDE
from fitgauge.yamltext.paths import KeyPath, at, json_pointer, merged, steps_of, unshared, walk, with_value
from fitgauge.yamltext.plan import NULL

__all__ = [
    "INSIDE",
    "NULL",
    "InvalidYamlError",
    "KeyPath",
    "at",
    "check_aliases",
    "dump",
    "dump_quoted",
    "json_pointer",
    "line_of",
    "load",
    "load_leniently",
    "merged",
    "origin",
    "set_values",
    "steps_of",
    "unshared",
    "value_at",
    "walk",
    "with_value",
]
