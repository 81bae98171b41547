"""Reads, writes and edits YAML text. It knows nothing of Kubernetes.

An edit never writes a file anew. `nodes` notes where the parser found each value. `editing` follows each path to its
node, and works out what to replace, add or remove. `splices` makes those changes to the characters, from back to
front, with new values from `writing` in the file's own style. Then `loading` reads the text back, and the edit is
refused unless just those values differ. So a layout that nobody foresaw costs an edit, and does not damage a file.
All of that is done to the one document or entry that `parts` cuts out, and `reading` uses the same parts.

>>> set_values("cpu: 100m  # why\\n", 0, {("cpu",): "250m", ("limits", "cpu"): "1"})
'cpu: 250m  # why\\nlimits:\\n  cpu: "1"\\n'
"""

from fitgauge.yamltext.editing import NULL, set_values
from fitgauge.yamltext.loading import InvalidYamlError, check_aliases, load_leniently
from fitgauge.yamltext.nodes import INSIDE
from fitgauge.yamltext.paths import KeyPath, at, json_pointer, merged, steps_of, unshared, walk, with_value
from fitgauge.yamltext.reading import alias_lines, line_of, load, origin, value_at
from fitgauge.yamltext.writing import dump, dump_quoted

__all__ = [
    "INSIDE",
    "NULL",
    "InvalidYamlError",
    "KeyPath",
    "alias_lines",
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
