"""Seeded edits of texts in many styles. PyYAML's own loader and `json` say what the results mean."""

import copy
import json
import random

import pytest
import yaml

from fitgauge.yamltext import INSIDE, set_values

pytestmark = pytest.mark.parametrize("seed", range(3))


def random_value(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(["250m", "é ü", "yes", "a: b", "#", "", 3, 0.5, True, "two\nlines\n", "no\nend", {}, []])
    if rng.random() < 0.3:
        return [random_value(rng, depth - 1) for _ in range(rng.randint(1, 3))]
    return {key: random_value(rng, depth - 1) for key in rng.sample("abcdeé", rng.randint(1, 3))}


def random_text(rng, data):
    if rng.random() < 0.2:
        return json.dumps(data, indent=rng.choice([None, 2, 4]), ensure_ascii=False), json.loads
    indented = rng.random() < 0.5

    class Dumper(yaml.SafeDumper):
        def increase_indent(self, flow=False, indentless=False):
            return super().increase_indent(flow, indentless and not indented)

        def represent_scalar(self, tag, value, style=None):
            if tag.endswith("str"):
                style = "|" if "\n" in value else rng.choice([None, None, "'", '"'])
            return super().represent_scalar(tag, value, style)

    flow, indent, width = rng.choice([False, False, None, True]), rng.randint(2, 4), rng.choice([20, 200])
    text = yaml.dump(data, Dumper=Dumper, default_flow_style=flow, indent=indent, width=width, allow_unicode=True)
    if flow is False and width > 20:
        lines = text.splitlines()
        text = "".join(f"{line}  # note\n" if ":" in line and rng.random() < 0.4 else f"{line}\n" for line in lines)
    text = rng.choice(["", "\ufeff", "# é\n---\n"]) + text.removesuffix(rng.choice(["", "\n"]))
    return text.replace("\n", rng.choice(["\n", "\r\n"])), yaml.safe_load


def random_edits(rng, data, at=()):
    """Changes `data`, and gives the values that should do the same."""
    values = {}
    for key in list(data) if isinstance(data, dict) else range(len(data)):
        chance = rng.random()
        if chance < 0.15 and isinstance(data, dict):
            del data[key]
            values[*at, key] = None
        elif chance < 0.3:
            data[key] = values[*at, key] = random_value(rng, 2)
        elif isinstance(data[key], dict | list):
            values |= random_edits(rng, data[key], (*at, key))
    if rng.random() < 0.4:
        value = random_value(rng, 2)
        if isinstance(data, dict):
            data["new"], values[*at, "new", "key"] = {"key": value}, value
        else:
            values[*at, len(data)] = value
            data.append(value)
    return values


def samples(seed):
    rng = random.Random(seed)
    for _ in range(60):
        text, read = random_text(rng, {"0": "first", "top": {"a": random_value(rng, 3), "b": random_value(rng, 3)}})
        yield rng, text, read


def test_an_edit_changes_nothing_but_its_values_in_the_data(seed):
    for rng, text, read in samples(seed):
        data = copy.deepcopy(read(text))
        values = random_edits(rng, data["top"], ("top",))

        result = set_values(text, 0, values)

        assert read(result) == data, (text, values)
        assert result.startswith(text[: text.index("top")])
        assert result.count("\r\n") == (result.count("\n") if "\r" in text else 0)


def test_a_second_edit_changes_nothing(seed):
    for rng, text, read in samples(seed):
        values = random_edits(rng, read(text)["top"], ("top",))
        once = set_values(text, 0, values)
        assert set_values(once, 0, values) == once, (text, values)


def marked(rng):
    """Data with the word MARK somewhere in it, and the path there."""
    data, path = "MARK", ()
    for _ in range(rng.randint(1, 4)):
        before, after = random_value(rng, 2), random_value(rng, 2)
        data, key = rng.choice([([before, data, after], 1), ({"a": before, "m": data, "z": after}, "m")])
        path = (key, *path)
    return data, path


def test_a_splice_changes_nothing_but_its_value_in_the_text(seed):
    rng = random.Random(seed)
    for _ in range(60):
        data, path = marked(rng)
        text, _ = random_text(rng, data)
        assert set_values(text, 0, {path: "250m"}) == text.replace("MARK", "250m")


def test_so_does_one_inside_a_string(seed):
    rng = random.Random(seed)
    for _ in range(60):
        data, path = marked(rng)
        inner = random_text(rng, data)[0].lstrip("\ufeff")
        text = "values: | # why\n" + "".join(f"   {line}\n" for line in inner.splitlines()) + "z: 1\n"
        assert set_values(text, 0, {("values", INSIDE, *path): "250m"}) == text.replace("MARK", "250m")


def test_a_new_key_in_a_block_only_adds_its_line_and_can_be_taken_back(seed):
    blocks = [text for _, text, _ in samples(seed) if "{" not in text and text.endswith("\n")]
    assert blocks
    for text in blocks:
        result = set_values(text, 0, {("top", "other"): 1})

        assert [line for line in result.splitlines() if line.strip() != "other: 1"] == text.splitlines()
        assert set_values(result, 0, {("top", "other"): None}) == text
