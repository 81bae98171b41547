"""Large texts are read and edited in parts. That must show in nothing but the cost."""

import textwrap
from unittest import mock

import pytest
import yaml

from fitgauge.errors import CannotEditError
from fitgauge.yamltext import INSIDE, line_of, load, origin, set_values, value_at

COUNT = 200
ONE = "name: app{0}\ncpu: &cpu{0} 1m  # why\nlimit: *cpu{0}\nvalues: |\n  a: 1\n"


def as_documents(texts):
    return "".join(f"%YAML 1.1\n---\n{each}...\n" for each in texts)


def as_list(texts):
    return "kind: List\nitems:\n" + "".join("-\n" + textwrap.indent(each, "  ") for each in texts)


def as_mapping(texts):
    return "apps:\n" + "".join(f"  k{n}:\n" + textwrap.indent(each, "    ") for n, each in enumerate(texts))


def as_on_windows(texts):
    return "\ufeff" + as_list(texts).replace("\n", "\r\n")


def place(layout, number, *path):
    """The document, and the path in it."""
    if layout is as_documents:
        return number, path
    return 0, (*(("apps", f"k{number}") if layout is as_mapping else ("items", number)), *path)


def edit(layout, text, number, path, value):
    document, whole = place(layout, number, *path)
    return set_values(text, document, {whole: value})


def line_with(text, words):
    return text[: text.index(words)].count("\n") + 1


TEXTS = [ONE.format(number) for number in range(COUNT)]
layouts = pytest.mark.parametrize("layout", [as_documents, as_list, as_mapping, as_on_windows])


@layouts
def test_each_edit_parses_only_its_part_and_all_add_up(layout):
    text = unedited = layout(TEXTS)
    with mock.patch("yaml.CSafeLoader", wraps=yaml.CSafeLoader) as parser:
        for number in range(COUNT):
            assert value_at(unedited, *place(layout, number, "values", INSIDE, "a")) == 1
            text = edit(layout, text, number, ("values", INSIDE, "b"), 2)
            assert line_of(text, *place(layout, number, "cpu")) == line_with(text, f"app{number}") + 1
            assert load(text)
    assert sum(len(call.args[0]) for call in parser.call_args_list) < 20 * len(text)  # one parse an edit would be 200
    assert text == layout([each + "  b: 2\n" for each in TEXTS])
    assert load(text) == list(yaml.safe_load_all(str(text)))


@layouts
def test_what_an_edit_leaves_is_the_same_object(layout):
    before = layout(TEXTS)
    after = edit(layout, edit(layout, before, 0, ("cpu",), "2m"), 1, ("cpu",), "3m")
    assert [value_at(after, *place(layout, number, "limit")) for number in range(3)] == ["2m", "3m", "1m"]
    assert value_at(before, *place(layout, 0, "limit")) == "1m"
    between = edit(layout, after, 2, ("cpu",), "4m")
    assert value_at(between, *place(layout, 5)) is value_at(after, *place(layout, 5))


def test_a_large_text_outlasts_many_small_ones():
    text = as_documents(TEXTS)
    first = load(text)[5]
    for number in range(100):
        load(f"a: {number}")
    assert load(set_values(text, 0, {("cpu",): "2m"}))[5] is first


@layouts
def test_parts_that_are_alike_have_their_own_origins(layout):
    text = layout(TEXTS[:1] * COUNT)
    cpus, limits = ([origin(text, *place(layout, n, key)) for n in range(COUNT)] for key in ("cpu", "limit"))
    assert cpus == limits and len(set(cpus)) == COUNT


@layouts
def test_a_refusal_has_the_line_in_the_whole_text(layout):
    text = edit(layout, layout(TEXTS), 0, ("new",), 1)
    with pytest.raises(CannotEditError, match=f"^line {line_with(text, 'app150')}: expected a mapping"):
        edit(layout, text, 150, ("name", "below"), 1)


def test_an_alias_ties_the_entries_of_a_large_document():
    text = as_list(["cpu: &shared 1m\n", *TEXTS, "cpu: *shared\n"])
    assert set_values(text, 0, {("items", COUNT + 1, "cpu"): "2m"}) == text.replace("shared 1m", "shared 2m")


def test_an_entry_is_written_in_the_style_of_its_document():
    text = as_mapping([*["list:\n- 1\n- 2\n"] * COUNT, "a: 1\n"])
    assert set_values(text, 0, {("apps", f"k{COUNT}", "b"): [1]}) == text + "    b:\n    - 1\n"


def test_entries_are_removed_and_several_are_edited_at_once():
    text = as_mapping(TEXTS)
    assert set_values(text, 0, {("apps", f"k{COUNT - 1}"): None}) == as_mapping(TEXTS[:-1])
    both = {("apps", key, "cpu"): "2m" for key in ("k0", "k1")}
    assert set_values(text, 0, both) == text.replace("1m", "2m", 2)


def test_the_limit_on_aliases_holds_for_the_whole_text():
    one = f"a: &a {'x' * 16 * 499}\nb: [{'*a, ' * 999}]\n"  # 999 times 500 values, of 1,000,000
    with pytest.raises(CannotEditError, match="can't be edited safely"):
        set_values(f"{one}---\n{one}", 1, {("a",): "x" * 16 * 510})


def test_the_limit_on_depth_holds_for_the_whole_text():
    text = as_mapping(TEXTS)
    assert set_values(text, 0, {("apps", "k0", *"a" * 148): 1}) != text
    with pytest.raises(CannotEditError, match="can't be edited safely"):
        set_values(text, 0, {("apps", "k0", *"a" * 149): 1})
