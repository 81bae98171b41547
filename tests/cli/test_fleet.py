import json
from pathlib import Path

import click
import pytest

from fitgauge.cli.fetching import exporter_options
from fitgauge.cli.fleet import read_fleet, reports_of
from fitgauge.cli.options import shared_options
from fitgauge.errors import ConfigError
from fitgauge.report.model import Filters
from tests.builders import node, pod, saved

EAST = "clusters:\n- name: east\n  entry: e\n  "


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    @click.command()
    @exporter_options
    @shared_options
    def command(options, exporter):
        return read_fleet(Path("fleet.yaml"), options, exporter, needs_entries=True)

    def read(text, *flags):
        if text is not None:
            Path("fleet.yaml").write_text(text)
        return command.main(list(flags), standalone_mode=False)

    return read


def test_each_cluster_has_its_own_sources_and_the_commands_other_flags(read, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    Path("all.yaml").write_text("advice: {profile: aggressive}")
    Path("own.yaml").write_text("advice: {profile: conservative}")
    text = """clusters:
- name: east
  entry: clusters/east
  args: [--exporter, "https://east.example", --exporter.ca-file=~/ca, --exporter.header, "X-Key: @~/key"]
- {name: west, entry: [a, b], destination: far, args: [--from, ~/one, --from, two, --config, own.yaml]}
"""
    east, west = read(text, "-n", "shop", "--config", "all.yaml", "--log.level", "error")
    assert (east[:3], west[:3]) == (("east", ("clusters/east",), ""), ("west", ("a", "b"), "far"))
    assert (east.exporter.url, east.exporter.ca_file) == ("https://east.example", Path("/home/me/ca"))
    assert east.exporter.headers == ("X-Key: @/home/me/key",)
    assert (west.exporter, west.options.files) == (None, (Path("/home/me/one"), Path("two")))
    assert [each.options.settings.advice.profile for each in (east, west)] == ["aggressive", "conservative"]
    assert {(each.options.namespaces, each.options.log_level) for each in (east, west)} == {(("shop",), "error")}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ("", "it lists no clusters"),
        ("clusters: []", "it lists no clusters"),
        ("clusters: {east: {}}", "it lists no clusters"),
        ("cluster: []", "unknown key cluster"),
        ("a: 1\n---\nb: 1", "one YAML document"),
        (EAST + 'args: [--exporter.header, "Key: hunter2]', "line"),
        ("clusters: [east]", "cluster number 1: Expected `object`"),
        ("clusters: [{args: [--demo]}]", "cluster number 1: Object missing required field `name`"),
        ("clusters: [{name: east, args: [--demo]}]", "cluster east: it needs an entry"),
        (EAST + "arg: [--demo]", "cluster east: Object contains unknown field `arg`"),
        (EAST + "args: [--context, 1]", "cluster east: args[1]: Expected `str`, got `int`; write each"),
        (EAST + "args: --exporter.header Key:hunter2", "cluster east: args: Expected `array`, got `str`; write each"),
        (EAST + "args: [--exporter.header, Key: hunter2]", "cluster east: args[1]: Expected `str`, got `object`"),
        (EAST + "args: [--exporter.header Key:hunter2]", "write --exporter.header and its value as two items"),
        (EAST + "args: [--exporter.header, 'Key:', hunter2]", "neither a flag nor a flag's value"),
        (EAST + "args: [--token=hunter2]", "cluster east: args: --token is not a source flag"),
        (EAST + "args: [--contxt, a]", "did you mean --context?"),
        (EAST + "args: [--context]", "requires an argument"),
        (EAST + 'args: [--from, "a\\0"]', "control character"),
        (EAST + "args: [--demo, --now, soon]", "not an RFC 3339 time"),
        (EAST + "args: [--demo, --context, a]", "cluster east: choose one source"),
        (EAST + "args: [--demo, --config, gone.yaml]", "cluster east: gone.yaml"),
        (EAST + "args: [--demo, --exporter, 'https://e.example']", "takes no other source"),
        (EAST + "args: [--config, c, --exporter, 'https://e.example']", "has its own cluster and config"),
        (EAST, "cluster east: its args must say which it is"),
        (EAST + "args: [--prometheus.url, 'https://p.example']", "cluster east: its args must say which it is"),
        (EAST + "args: [--demo]\n- {name: east, entry: w, args: [--demo]}", "another cluster has this name"),
        (
            EAST
            + "args: [--context, a, --kubeconfig, k]\n- {name: w, entry: w, args: [--kubeconfig=./k, --context=a]}",
            "cluster w: its args name the same sources as those of east",
        ),
        *(
            (EAST + f"args: [--demo, {flag}]", f"cluster east: args: {flag} is not a source flag")
            for flag in ("--write", "--help", "--version", "--summary", "--fleet", "--log.level", "--namespace", "-n")
        ),
    ],
)
def test_a_bad_fleet_file_is_refused_with_its_cause_and_no_secret(read, text, cause):
    with pytest.raises(ConfigError, match=r"^fleet\.yaml: ") as raised:
        read(text)
    assert cause in str(raised.value)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "flags",
    ["--demo", "--context a", "--exporter https://e.example", "--prometheus.url none", "--kubelet.timeout 9s"],
)
def test_a_source_flag_beside_the_fleet_is_refused(read, flags):
    with pytest.raises(ConfigError, match=f"^{flags.split()[0]} can't be used with --fleet"):
        read(EAST + "args: [--demo]", *flags.split())


def test_the_demo_may_stand_for_several_clusters(read):
    assert len(read(EAST + "args: [--demo]\n- {name: west, entry: w, args: [--demo]}")) == 2


def test_a_cluster_that_cannot_be_read_is_named_and_the_others_go_on(read, tmp_path):
    files = {"east": "gone.json", "west": str(saved(tmp_path / "west.json", node(), pod()))}
    text = json.dumps({"clusters": [{"name": n, "entry": n, "args": ["--from", file]} for n, file in files.items()]})
    east, west = reports_of(read(text), Filters(), as_records=True).values()
    assert str(east).startswith("cluster east: gone.json")
    assert [each.key[2] for each in west.containers()] == ["web"]
