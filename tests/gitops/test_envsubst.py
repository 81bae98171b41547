"""Flux's post-build substitution. The expected values follow from fluxcd/pkg's envsubst and kustomize packages."""

from typing import Any

import pytest

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployers.flux.envsubst import substituted, undefined_in, variable_in

VALUES = {"env": "prod", "ZONE": "EU-WEST", "host": "a.b.c", "dir": "x/y/x", "empty": "", "n": "2", "lines": "a\nb\n"}


def value_of(text: str, **more: str) -> Any:
    return substituted({"data": [text]}, VALUES | more)["data"][0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("${env}-$env-${lines}", "prod-$env-ab"),
        ("$${env} $$ $$${env}", "${env} $ $prod"),
        ("${no:=a} ${no:-b} ${no=c} ${no:?d} ${no:+e} ${empty=f} ${env:=g} ${env:+h}", "a b c d e f prod prod"),
        ("${no:=a-${env^^}-${no:=b}}", "a-PROD-b"),
        ("${env^} ${env^^} ${ZONE,} ${ZONE,,} ${#host}", "Prod PROD eU-WEST eu-west 5"),
        ("${ZONE:3} ${ZONE:1:3} ${ZONE:${n}:99} [${ZONE:99}] ${ZONE:x}", "WEST U-W -WEST [] EU-WEST"),
        ("${host#*.} ${host##*.} ${host%.*} ${host%%.*} ${host#z} ${dir##*/}", "b.c c a.b a a.b.c x"),
        ("${dir/x/z} ${dir//x/z} ${dir/#x/z} ${dir/%x/z} ${dir/#y/z}", "z/y/x z/y/z z/y/x x/y/z x/y/x"),
        (r"${dir//\//-} ${host/./} ${host/*/z} ${host/#a/}", "x-y-x ab.c a.b.c a.b.c"),
        ("${no} ${no^^} ${host#${no}} ${no:=${other}} ${env}", "${no} ${no^^} ${host#${no}} ${other} prod"),
        ("${} ${env-x} ${a b} ${env/p} ${env} ${env", "${} ${env-x} ${a b} ${env/p} prod ${env"),
    ],
)
def test_expressions(text: str, expected: str) -> None:
    assert value_of(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("${n}", 2),
        ("${n}.5", 2.5),
        ("${n}Gi", "2Gi"),
        ("${no:=true}", True),
        ("${empty}", None),
        ("${quote}${n}${quote}", "2"),
        ("${list}", ["a", 1]),
        ("[${n}]", "[2]"),
        ("cpu: ${n}", "cpu: 2"),
        ("${n}\n", "2\n"),
        ("${quote}${n}", '"2'),
    ],
)
def test_what_flux_writes_unquoted_is_typed_again(text: str, expected: Any) -> None:
    value = value_of(text, quote='"', list="[a, 1]")
    assert (value, type(value)) == (expected, type(expected))


def test_keys_are_substituted_in_a_copy() -> None:
    found = {"data": {"${env}": 1, "${n}": 2}}
    assert substituted(found, VALUES) == {"data": {"prod": 1, "2": 2}}
    assert found == {"data": {"${env}": 1, "${n}": 2}}


@pytest.mark.parametrize("part", ["labels", "annotations"])
def test_an_object_can_opt_out(part: str) -> None:
    found = {"metadata": {"name": "${env}", part: {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}}}
    assert substituted(found, VALUES) is found


def test_an_unchanged_object_is_itself() -> None:
    found = {"data": ["${no}", "2", 2]}
    assert substituted(found, VALUES) is found


def test_growth_is_limited() -> None:
    with pytest.raises(CannotEditError, match="limit of 1 MiB"):
        value_of("${a//a/${a//a/${a//a/${a}}}}", a="a" * 1000)


def test_deep_nesting_stays_as_it_is() -> None:
    assert value_of("${a:=" * 2000) == "${a:=" * 2000


def test_the_variable_that_a_whole_text_is() -> None:
    assert {variable_in(each) for each in ("${CPU}", "${CPU:=1}", "${CPU=1}", "${CPU:-${B}}")} == {"CPU"}
    others = ("${CPU}m", "$${CPU}", "${A:=1}${B}", "${CPU^^}", "${#CPU}", "${CPU:1}", "${CPU", "$CPU", 1, None)
    assert {variable_in(each) for each in others} == {""}


def test_the_names_that_are_left() -> None:
    assert undefined_in("${a}-$b-${c^^}-${a}") == ["a", "c"]
