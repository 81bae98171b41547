import gzip
import json
import os
import tracemalloc
from pathlib import Path

import pytest
import yaml

from fitgauge.errors import InputError
from fitgauge.model.usage import ContainerUsage
from fitgauge.sources.files.text import UnreadableError, read_utf8
from fitgauge.sources.files.traces import read_traces
from tests.builders import NOW, cli, container, node, pod, pod_usage, saved, stamp
from tests.scrape import Scrape

POD = pod(containers=[container(cpu="500m", memory="1073741824")], labels={"version": "1.10"})
OBJECTS = [node(), POD, pod_usage(app=("100m", "1Mi"))]
LIST = json.dumps({"kind": "List", "items": OBJECTS}, indent=1)
DOCUMENTS = yaml.safe_dump_all(OBJECTS)


def typed_list(each):
    return json.dumps(
        {"kind": f"{each['kind']}List", "items": [{k: each[k] for k in each.keys() - {"kind", "apiVersion"}}]}
    )


FORMS = {
    "typed-lists": [typed_list(each).encode() for each in OBJECTS],
    "single-objects": [json.dumps(each).encode() for each in OBJECTS],
    "appended": ["\n".join(map(json.dumps, OBJECTS)).encode()],
    "yaml-documents": [f"---\n# saved\n{DOCUMENTS}---\n".encode()],
    "unquoted-numbers": [DOCUMENTS.replace("'", "").replace("500m", "0.5").encode()],
    "kinds-typed-by-hand": [DOCUMENTS.replace("kind: Pod\n", "kind: pod\n").encode()],
    "json-between-dashes": ["\n---\n".join(map(json.dumps, OBJECTS)).encode()],
    "crlf": [DOCUMENTS.replace("\n", "\r\n").encode()],
    "bom": [LIST.encode("utf-8-sig")],
    "powershell": [LIST.replace("\n", "\r\n").encode("utf-16")],
    "utf-16-yaml": [DOCUMENTS.encode("utf-16")],
    "gzip": [gzip.compress(LIST.encode())],
    "gzip-members": [gzip.compress(LIST[:99].encode()) + gzip.compress(LIST[99:].encode()) + bytes(512)],
    "gzip-powershell": [gzip.compress(LIST.encode("utf-16"))],
    "utf-16-without-a-mark": [LIST.encode("utf-16-be")],
    "twice": [LIST.encode(), DOCUMENTS.encode()],
}


@pytest.mark.parametrize("contents", FORMS.values(), ids=FORMS)
def test_files_as_people_save_them_give_the_clean_result(tmp_path, contents):
    (folder := tmp_path / "saved").mkdir()
    for number, content in enumerate(contents):
        (folder / f"{number}.yaml").write_bytes(content)
    result = cli("metrics", "--from", folder).stdout
    assert result == cli("metrics", "--from", saved(tmp_path / "clean.json", *OBJECTS)).stdout
    assert Scrape(result).value("workload_request_to_usage_ratio", resource="cpu") == 5


BOMB = "a: &a [1,1,1,1,1,1,1,1,1,1]\n" + "".join(
    f"{b}: &{b} [{f'*{a},' * 10}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)

YAML_LIST = yaml.safe_dump({"apiVersion": "v1", "items": [pod("web-1"), pod("web-2")], "kind": "List"})
FORBIDDEN = 'Error from server (Forbidden): horizontalpodautoscalers is forbidden: User "me" cannot list'


@pytest.mark.parametrize("content", [LIST, YAML_LIST], ids=["json", "yaml"])
def test_kubectls_warnings_above_the_objects_change_nothing(tmp_path, content):
    (clean := tmp_path / "clean").write_text(content)
    (warned := tmp_path / "warned").write_text("Warning: v1 Endpoints is deprecated: use another\n" * 2 + content)
    expected, result = (cli("report", "--format=csv", "--from", each) for each in (clean, warned))
    assert (result.exit_code, result.stdout) == (0, expected.stdout)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "the file is empty"),
        (LIST[:300], "not valid JSON: it ends early"),
        ('{"kind": "Pod",\n "x": ]}', "line 2, column 7"),
        ("kind: Pod\n\tmetadata: {}", "line 2"),
        ("spec:\n\tcontainers: []", "indent with spaces"),
        ("```yaml\nkind: Pod\n```", "Markdown fence"),
        ("kind:\u00a0Pod", "no-break space"),
        (f"// saved\n{LIST}", "JSON has no comments"),
        ("NAME  READY\nweb   1/1\n", "not a Kubernetes object"),
        ("series,seconds\nweb,0\n", "but text ('series,seconds web,0'); save the objects with kubectl get -o json"),
        (f"{FORBIDDEN}\n", f"line 1: an error that kubectl gave, not data: {FORBIDDEN!r}"),
        (f"{LIST}\n{FORBIDDEN}\n", "an error that kubectl gave"),
        (f"{YAML_LIST}{FORBIDDEN}\r\n", "an error that kubectl gave"),
        (f'{YAML_LIST}error: the server doesn\'t have a resource type "vpa"', "an error that kubectl gave"),
        ("The connection to the server a:1 was refused", "an error that kubectl gave"),
        (YAML_LIST[: YAML_LIST.rindex("\n- ")], "line 1: this list ends before its `kind: List`, so it was cut short"),
        (YAML_LIST[:-30], "cut short"),
        ("BZh91AY", "this is bzip2; unpack it"),
        ('{"kind": "Status", "message": "forbidden"}', "an error that the API server gave"),
        ('{"kind": "ConfigMap"}', "no pods or nodes"),
        (json.dumps(pod(containers=[container(cpu="1K")])), "Pod shop/web-1: '1K' is not a quantity"),
        ('{"kind":"Pod","a":' + "[" * 100_000, "nested too deeply"),
        ("a: " + "[" * 500, "nested beyond the limit"),
        (BOMB, "aliases expand beyond the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_with_the_place_and_the_cause(tmp_path, content, cause):
    (path := tmp_path / "pods.json").write_text(content)
    result = cli("metrics", "--from", path)
    assert (result.exit_code, result.stdout) == (1, "")
    assert f"fitgauge: {path}: " in result.stderr
    assert cause in result.stderr


@pytest.fixture
def peak_bytes():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


def test_a_gzip_past_the_limit_is_refused_without_being_held(tmp_path, peak_bytes):
    (path := tmp_path / "a.gz").write_bytes(gzip.compress(b" " * (1 << 20)) * 65)
    with pytest.raises(UnreadableError, match="larger than the limit of 64 MiB"):
        read_utf8(path, 64 << 20)
    assert peak_bytes() < 8 << 20
    assert len(read_utf8(path, 65 << 20)) == 65 << 20


def test_a_file_is_held_once(tmp_path, peak_bytes):
    with (path := tmp_path / "a.json").open("wb") as file:
        file.write(b"{}  ")
        file.truncate(32 << 20)
    assert len(read_utf8(path)) == 32 << 20
    assert peak_bytes() < 40 << 20


def test_a_pipe_reserves_nothing(peak_bytes):
    out, into = os.pipe()
    os.write(into, gzip.compress(b"{}"))
    os.close(into)
    with os.fdopen(out):
        assert read_utf8(Path(f"/dev/fd/{out}")) == b"{}"
    assert peak_bytes() < 8 << 20


PACKED = gzip.compress(LIST.encode())


@pytest.mark.parametrize(
    "content",
    [PACKED[:2], PACKED[:-20], PACKED[:-8] + bytes(8), PACKED[:10] + b"\xff" * 50, PACKED + b"more text here"],
    ids=["header", "cut", "checksum", "garbled", "trailing"],
)
def test_a_damaged_gzip_is_named(tmp_path, content):
    (path := tmp_path / "a.gz").write_bytes(content)
    with pytest.raises(UnreadableError, match="damaged gzip"):
        read_utf8(path)


@pytest.mark.parametrize(
    "text",
    [
        '"series","seconds","cpu_cores","memory_bytes"\r\n"a",0,0.5,8\r\n',
        '\n"series";seconds;cpu_cores;memory_bytes\na;0;0.5;8;\n',
        "series, seconds, cpu_cores, memory_bytes\ra, 0, 0.5, 8\r",
        "series;seconds;cpu_cores;memory_bytes;note, if any\na;0;0.5;8;\n",
    ],
)
def test_a_traces_delimiter_is_found_in_its_header(tmp_path, text):
    (path := tmp_path / "a.csv").write_text(text)
    assert read_traces(path) == {0: {"a": ContainerUsage(0.5, 8)}}
    path.write_text("series seconds\n")
    with pytest.raises(InputError, match="must be series,seconds,cpu_cores,memory_bytes"):
        read_traces(path)


def test_one_odd_object_costs_only_itself_and_is_counted(tmp_path):
    result = cli("metrics", "--from", saved(tmp_path / "a.json", *OBJECTS, pod("odd", [container(cpu="lots")])))
    metrics = Scrape(result.stdout)
    assert metrics.value("workload_replicas") == metrics.value("source_skipped_objects", source="pods") == 1
    assert "shop/odd" in result.stderr


def test_of_a_name_that_was_reused_only_the_new_pod_counts(tmp_path):
    pods = pod("db-0", node="n2", created=NOW - 5), pod("db-0", node="n1")
    metrics = Scrape(
        cli("metrics", "--detail=pod", "--from", saved(tmp_path / "a.json", *pods, node("n2", pool="new"))).stdout
    )
    assert metrics.by("node_pool", "workload_replicas") == {"new": 1}


def test_now_and_namespace(tmp_path):
    path = saved(tmp_path / "a.json", *OBJECTS, pod("other", namespace="other"))
    metrics = Scrape(cli("metrics", "--from", path, "--namespace=shop", "--now", stamp(NOW + 3600)).stdout)
    assert metrics.by("namespace", "workload_replicas") == {"shop": 1}
    absent = (
        "workload_cpu_usage_cores",
        "node_cpu_request_cores",
        "node_scale_down_candidate",
        "node_pool_nodes_needed",
    )
    assert not [name for name in (*absent, "node_classification") if metrics.select(name)]
