import pytest

from fitgauge.manifests.objects import load_rendered
from fitgauge.yamltext import InvalidYamlError, load, load_leniently
from fitgauge.yamltext.loading import Dialect, Fault, YamlError, documents


def read(text, **dialect):
    return [document for _, document in documents(text.encode(), Dialect(**dialect))]


def test_scalars_read_as_in_kubernetes():
    text = "[yes, n, 080, 010, 0x1f, 1e3, 1_000, 1:30, 2024-01-02, ~, '1', !odd 1, =, {1: a, on: b}]\n---\n"
    scalars = [True, False, 80, 8, 31, 1000, 1000, "1:30", "2024-01-02", None, "1", "1", "="]
    assert load(text) == [[*scalars, {"1": "a", "on": "b"}], None]


def test_rendered_output_gives_only_objects():
    text = "Pulled: c:1\nDigest: sha256:0\n---\nkind: A\na: 1\na: no\n---\n---\nx\n---\nkind: List\nitems: [{kind: B}]"
    assert load_rendered(text) == [{"kind": "A", "a": False}, {"kind": "B"}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_document_comes_with_its_line(encoding):
    content = "# one\na: é\n---\n\n- 😀\n".encode(encoding)
    assert list(documents(content, Dialect())) == [(2, {"a": "é"}), (5, ["😀"])]


@pytest.mark.parametrize(
    ("text", "fault", "line", "is_invalid"),
    [
        ("a: 1\nb: secret: c", Fault.SYNTAX, 2, True),
        ("a: é\nb: secret\0", Fault.CHARACTER, 2, True),
        ("a: {{ secret }}", Fault.KEY, 1, True),
        ("secret: 1\nsecret: 1", Fault.DUPLICATE, 2, True),
        ("a: &secret 1\n---\nb: *secret", Fault.ALIAS, 3, True),
        ("<<: secret", Fault.MERGE, 1, True),
        ("secret: 1\n<<: {secret: 2}", Fault.LATE_MERGE, 2, True),
        ("[[[[secret]]]]", Fault.DEPTH, 1, False),
        ("a: &a [[secret]]\nb: [*a]", Fault.DEPTH, 2, False),
        ("- secret\n" * 10, Fault.VALUES, 10, False),
    ],
)
def test_an_error_has_its_fault_and_line_and_quotes_nothing(text, fault, line, is_invalid):
    with pytest.raises(YamlError) as caught:
        read(text, max_depth=3, max_values=10)

    error = caught.value
    assert (error.fault, error.line, isinstance(error, InvalidYamlError)) == (fault, line, is_invalid)
    assert "secret" not in str(error)


def test_a_text_at_its_limits_is_read():
    assert read("[[[1, 2]]]", max_depth=3, max_values=5) == [[[[1, 2]]]]


def test_aliases_of_a_long_string_count_by_its_length():
    text = f"a: &a {'x' * 16 * 999}\nb: [{'*a, ' * 1000}"  # each stands for 1 + 999 values
    assert len(load(text + "]")[0]["b"]) == 1000
    with pytest.raises(YamlError, match="line 2: aliases stand for more than the limit of 1,000,000 values or 16 MB"):
        load(text + "*a]")


def test_the_first_of_several_merged_mappings_wins():
    assert load("<<: [{a: 1, b: 1}, {a: 2, c: 2}]\nb: 3") == [{"a": 1, "b": 3, "c": 2}]


def test_a_late_merge_key_reads_as_the_dialect_says():
    text = "a: own\n<<: {a: merged}"
    assert read(text, late_merge="loses") == [{"a": "own"}]
    assert load_leniently(text) == [{"a": "merged"}]


def test_a_dialect_is_told_the_path_of_each_scalar_and_item():
    text = "a: [x, {b: x}]"
    assert read(text, scalar=lambda scalar, path: path) == [{"a": [("a", 0), {"b": ("a", 1, "b")}]}]
    assert read(text, item=lambda item, path: (path, item)) == [{"a": [(("a", 0), "x"), (("a", 1), {"b": "x"})]}]


def test_a_null_that_is_dropped_still_hides_a_merged_key():
    assert read("<<: {a: 1, b: 1}\na: null\nc: [null]", keeps_nulls=False) == [{"b": 1, "c": [None]}]
