import doctest

import pytest

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.yamltext import INSIDE, NULL, line_of, origin, set_values, value_at


def path(dotted):
    return tuple(INSIDE if part == ">" else int(part) if part.isdigit() else part for part in dotted.split("."))


def edit(text, values, document=0):
    return set_values(text, document, {path(dotted): value for dotted, value in values.items()})


EDITS = [
    # Scalars
    ("a: 1m\nb: '1m'\nc: \"1m\"\n", {"a": "2", "b": "2", "c": "2m"}, 'a: "2"\nb: \'2\'\nc: "2m"\n'),
    ("a: 1\nb: 1\nc: 1\n", {"a": "2", "b": "250m", "c": "1e3"}, 'a: 2\nb: 250m\nc: "1e3"\n'),
    ("a: x\nb: x\nc: x\n", {"a": True, "b": 0.5, "c": NULL}, "a: true\nb: 0.5\nc: null\n"),
    ("a: x\nb: x\n", {"a": "no", "b": "x: y # z"}, 'a: "no"\nb: "x: y # z"\n'),
    ("a: 0x10\n", {"a": 16}, "a: 0x10\n"),
    ("a: !!str 1\n", {"a": "2"}, 'a: !!str "2"\n'),
    ("a:\n  1m\n", {"a": "2m"}, "a:\n  2m\n"),
    ("a: # why\nb: 1\n", {"a": 2}, "a: 2 # why\nb: 1\n"),
    ("a: 100m   # why\n", {"a": "5m"}, "a: 5m     # why\n"),
    ("a: 100m # why\n", {"a": "5m"}, "a: 5m # why\n"),
    ("a: 100m # why\nb: 1    # so\n", {"a": "5m"}, "a: 5m   # why\nb: 1    # so\n"),
    ("a: 1m  # why\n", {"a": "1000m"}, "a: 1000m  # why\n"),
    ("a:\t1\t# why\n", {"a": 2}, "a:\t2\t# why\n"),
    ("\ufeffé: {😀: ü, b: 1}\r\nc: 1", {"é.b": 2, "d": 3}, "\ufeffé: {😀: ü, b: 2}\r\nc: 1\r\nd: 3"),
    # New keys
    ("r: {}\nz: 1\n", {"r.l.cpu": "1m"}, "r:\n  l:\n    cpu: 1m\nz: 1\n"),
    ("a:\n    r:\n    z: 1\n", {"a.r.cpu": "1m"}, "a:\n    r:\n        cpu: 1m\n    z: 1\n"),
    ("r: ~ # why\n  # l: 1\n", {"r.a": 1}, "r: # why\n  a: 1\n  # l: 1\n"),
    ("a:\n  b: 1\n    # on b\n# on c\nc: 1\n", {"a.d": 2}, "a:\n  b: 1\n    # on b\n  d: 2\n# on c\nc: 1\n"),
    ("a:\n  b: |\n    # x\n\nc: 1\n", {"a.d": 2}, "a:\n  b: |\n    # x\n  d: 2\n\nc: 1\n"),
    ("a: |+\n  x\n\n", {"b": 2}, "a: |+\n  x\n\nb: 2\n"),
    ("a: |\n  x", {"b": 2}, "a: |-\n  x\nb: 2"),
    ("a:\n- b: 1\n", {"c": [1], "a.1": {"e": 1}, "a.0.d": 2}, "a:\n- b: 1\n  d: 2\n- e: 1\nc:\n- 1\n"),
    ("a: []\n", {"a.0.b": 1, "a.0.c": 2}, "a:\n  - b: 1\n    c: 2\n"),
    ("- {}\n", {"0.a": 1, "0.b": 2}, "- a: 1\n  b: 2\n"),
    ("a: {b: 1}\n", {"a.c.d": "1m"}, "a: {b: 1, c: {d: 1m}}\n"),
    ("a: {\n  b: 1 # why\n}\n", {"a.c": 2}, "a: {\n  b: 1, # why\n  c: 2\n}\n"),
    ("a:\n  b: 1\nz: 1\n", {"a": {"c": [{"d": 1}]}}, "a:\n  c:\n    - d: 1\nz: 1\n"),
    ("a:\n  b: 1 # why\n  c: 1\n", {"a": {"b": 1, "c": 2}}, "a:\n  b: 1 # why\n  c: 2\n"),
    ("a: &x 1\nb: [*x, *x]\n", {"b": [1, 2]}, "a: &x 1\nb: [*x, 2]\n"),
    ("null\n", {"a": 1}, "a: 1\n"),
    ("# none\n{}\n", {"a": 1}, "# none\na: 1\n"),
    ("", {"a.b": 1}, "a:\n  b: 1\n"),
    ("# only\n", {"a": 1}, "# only\na: 1\n"),
    ("---\n# only\n---\nb: 1\n", {"a": 1}, "---\n# only\na: 1\n---\nb: 1\n"),
    # Positions count characters, whatever their size in bytes
    (
        "# 😀é\r\na: '😀' # 😀\r\nb: |\r\n  😀\r\nc: 1\r\n",
        {"c": 2},
        "# 😀é\r\na: '😀' # 😀\r\nb: |\r\n  😀\r\nc: 2\r\n",
    ),
    ("\ufeffa: 1\n", {"a": 2}, "\ufeffa: 2\n"),
    ("a: [\t1,\t2\t]\n", {"a.1": 3}, "a: [\t1,\t3\t]\n"),
    # Several at once
    ("a: 100m # why\nb: 1    # so\n", {"a": "5m", "b": "1000m"}, "a: 5m   # why\nb: 1000m  # so\n"),
    ("a:\n  b:\n    c: 1\n", {"z": 1, "a.w": 1, "a.b.x": 1}, "a:\n  b:\n    c: 1\n    x: 1\n  w: 1\nz: 1\n"),
    ("a:\n  b: 1\n  # why\n  c: 1\n", {"a": NULL}, "a: null\n  # why\n"),
    # Removal
    ("a: {b: 1, c: 2, d: 3}\n", {"a.c": None, "a.d": None}, "a: {b: 1}\n"),
    ("a: {b: 1, c: 2}\n", {"a.b": None, "a.c": None, "a.d": 3}, "a: {d: 3}\n"),
    ("a: 1 # why\nb: 2\n", {"a": None, "c.d": None}, "b: 2\n"),
    ("a:\n  b: 1\nc: 1\n", {"a.b": None}, "a: {}\nc: 1\n"),
    ("a:\n  b: 1", {"a.b": None, "a.c": 2}, "a:\n  c: 2"),
    ("- a: 1\n  b: 2\n", {"0.a": None}, "-\n  b: 2\n"),
    ("a: { b: 1, c: 2, d: 3 }\n", {"a.b": None, "a.d": None}, "a: { c: 2 }\n"),
    # Anchors
    ("a: &x 1m\nb: *x\n", {"b": "2m"}, "a: &x 2m\nb: *x\n"),
    ("a: &x {}\nb: *x\n", {"a.c": 1, "b.c": 1}, "a: &x\n  c: 1\nb: *x\n"),
    ("a: &x\n  c: 1\nb:\n  <<: *x\n", {"b.c": 2, "b.d": 3}, "a: &x\n  c: 2\nb:\n  <<: *x\n  d: 3\n"),
    ("a: &x 1\nb: *x\n", {"b": None}, "a: &x 1\n"),
    ("&x a: 1\nb: *x\n", {"b": "c"}, "&x a: 1\nb: c\n"),
    ("a: &x k\n*x : 1\n", {"k": 2}, "a: &x k\n*x : 2\n"),
    # JSON
    ('{"a": {}, "b": 1}', {"a.c": "1m", "b": None}, '{"a": {"c": "1m"}}'),
    ('{\n\t"a": 1\n}\n', {"b.c": "1m"}, '{\n\t"a": 1,\n\t"b": {\n\t\t"c": "1m"\n\t}\n}\n'),
    # YAML in a string
    ("v: | # why\n    a: 1\n    \n    b: 1\n", {"v.>.b": 2}, "v: | # why\n    a: 1\n    \n    b: 2\n"),
    ("v: |-\r\n  a: 1\r\nz: 1\r\n", {"v.>.b.c": 2}, "v: |-\r\n  a: 1\r\n  b:\r\n    c: 2\r\nz: 1\r\n"),
    ("v: |+\n  a: 1\n\nz: 1\n", {"v.>.b": 2}, "v: |+\n  a: 1\n  b: 2\n\nz: 1\n"),
    ("v: |1\n   a: 1\n", {"v.>.b": 2}, "v: |1\n   a: 1\n   b: 2\n"),
    ("v: |\n  a: 1", {"v.>.b": 2}, "v: |\n  a: 1\n  b: 2"),
    ("v: |\n  # only\n", {"v.>.a": 1}, "v: |\n  # only\n  a: 1\n"),
    ("v: |\nz: 1\n", {"v.>.a": 1}, "v: |\n  a: 1\nz: 1\n"),
    ('v: ""\n  # why\n', {"v.>.a": 1}, "v: |\n  a: 1\n# why\n"),
    ("z: 1\n", {"v.>.a": 1}, "z: 1\nv: |\n  a: 1\n"),
    ('v: "a: 1\\n"\n', {"v.>.a": 2}, 'v: "a: 2\\n"\n'),
]


@pytest.mark.parametrize(("before", "values", "after"), EDITS)
def test_only_the_edited_lines_differ(before, values, after):
    assert edit(before, values) == after
    assert edit(after, values) == after


def test_the_example_in_the_package_runs():
    assert doctest.testmod(yamltext) == (0, 1)


def test_other_documents_stay():
    assert edit("a: 1\n---\na: 1\n...\n", {"a": 2}, document=1) == "a: 1\n---\na: 2\n...\n"
    assert edit("a: 1", {"b": 2}, document=1) == "a: 1\n---\nb: 2"


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
REFUSALS = [
    ("a: 1\na: 2\n", {"a": 3}, "line 2: duplicate key"),
    ("a: 1\nb: c: d\n", {"a": 3}, "line 2: not valid YAML"),
    ("a: 1\nb: \0\n", {"a": 3}, "line 2: .* not printable"),
    ("\ufeff" * 2000 + "[a", {"a": 3}, "line .: not valid YAML"),
    ("a: {{ .Values.a }}\n", {"a": 3}, "line 1: .* template"),
    ("a: &x [*x]\n", {"b": 3}, "line 1: an alias has no finished anchor"),
    (BOMB, {"b": 3}, "aliases stand for more than"),
    ("[" * 1000, {"b": 3}, "line 1: nested more than"),
    ("a: text\n", {"a.b": 3}, "line 1: expected a mapping"),
    ("a: [1]\n", {"a.2": 3}, "line 1: .* no item 2"),
    ("a: &x 1\nb: *x\n", {"a": 2, "b": 3}, "line 1: .* both 2 and 3"),
    ("a: &x 1\nb: *x\n", {"a": None}, "line 1: an alias needs the anchor"),
    ("a: {b: 1}\nc: 1\n", {"a": None, "a.b": 2}, "line 1: .* removed or replaced"),
    ("a: &x {c: 1}\nb:\n  <<: *x\n  c: 2\n", {"b.c": None}, "line 4: .* merge key"),
    ("a: &x k\n*x : 1\n", {"a": "other"}, "line 1: .* can't be edited safely"),
    ("a: [b: 1]\n", {"a.0.c": 2}, "line 1: .* can't be edited safely"),
    ("v: >\n  a: 1\n", {"v.>.a": 2}, "line 1: .* folded"),
    ("z: 1\nv: |\n  a: 1\n  a: 1\n", {"v.>.a": 2}, "line 2: .* duplicate key"),
]


@pytest.mark.parametrize(("text", "values", "reason"), REFUSALS, ids=[reason for *_, reason in REFUSALS])
def test_a_refusal_has_the_line_and_the_cause(text, values, reason):
    with pytest.raises(CannotEditError, match=reason):
        edit(text, values)


SHARED = """\
base: &base
  requests: &requests
    cpu: 1m
one: *base
two:
  <<: *base
  limits: *requests
values: |
  a: &a
    b: 1
  c: *a
"""


@pytest.mark.parametrize(
    ("dotted", "value", "line"),
    [("two.limits.cpu", "1m", 3), ("two.absent.cpu", None, 5), ("values.>.c.b", 1, 10), ("values.>.a.z", None, 9)],
)
def test_a_path_has_a_value_and_a_line(dotted, value, line):
    assert (value_at(SHARED, 0, path(dotted)), line_of(SHARED, 0, path(dotted))) == (value, line)


def test_origins_are_equal_when_the_edits_are():
    dotted = [f"{a}.{b}.{c}" for a in ("base", "one", "two") for b in ("requests", "limits") for c in ("cpu", "memory")]
    dotted += ["values.>.a.b", "values.>.c.b", "values.>.a.z", "values.>.c.z", "values.>.z"]
    pairs = {(origin(SHARED, 0, path(each)), edit(SHARED, {each: "7m"})) for each in dotted}
    assert len(pairs) == len({place for place, _ in pairs}) == len({text for _, text in pairs}) == 7
