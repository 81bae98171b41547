"""Runtimes' memory settings. The rules are those of HotSpot's arguments.cpp and of each runtime's manual."""

import json

import pytest

from fitgauge.model.runtime import Runtime
from fitgauge.model.settings import Settings
from fitgauge.model.snapshot import Snapshot
from fitgauge.sources.cluster.decode import processes, shapes
from fitgauge.sources.cluster.decode.pods import decode_pod
from fitgauge.store.snapshots import encode_snapshot

MI, GI = 2**20, 2**30
SECRET = {"secretKeyRef": {"name": "s", "key": "k"}}
LIMIT = {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}}
REQUEST = {"resourceFieldRef": {"resource": "requests.memory", "divisor": "0"}}


def decode(variables=None, **container):
    env = [{"name": k, "valueFrom" if isinstance(v, dict) else "value": v} for k, v in (variables or {}).items()]
    container = {"name": "app", "env": env, "resources": {"limits": {"memory": "4Gi"}}} | container
    return decode_pod(json.dumps({"metadata": {"name": "a"}, "spec": {"containers": [container]}}).encode(), Settings())


def jvm(*heaps, **more):
    return Runtime("jvm", *heaps, **more)


@pytest.mark.parametrize(
    ("variables", "command", "expected"),
    [
        ({"PORT": 80}, ["/app"], None),
        ({"PULSAR_MEM": "-Xms2g -Xmx3g -XX:MaxDirectMemorySize=1g"}, [], jvm(4 * GI, 2 * GI)),
        ({"JVMFLAGS": "-Xms2g -Xmx3g"}, [], jvm(3 * GI, 2 * GI)),
        ({"SOLR_HEAP": "4g"}, [], Runtime(claimed=4 * GI)),
        ({"NEO4J_server_memory_heap_max__size": "2G", "MAX_HEAP_SIZE": "512"}, [], Runtime(claimed=2 * GI)),
        ({}, ["redis-server", "--maxmemory", "3gb"], Runtime(claimed=3 * GI)),
        ({}, ["memcached", "-m", "1024"], Runtime(claimed=GI)),
        ({"HEAP_DUMP_PATH": "4g"}, ["python", "-m", "1024"], None),
        ({"JAVA_TOOL_OPTIONS": "-Xms2g -Xmx3G"}, [], jvm(3 * GI, 2 * GI)),
        ({"JAVA_TOOL_OPTIONS": "-Xmx3g"}, ["java", "-Xmx1g", "-jar", "a.jar"], jvm(GI)),
        ({"_JAVA_OPTIONS": "-XX:MaxHeapSize=512m"}, ["java", "-Xmx1g", "Main"], jvm(512 * MI)),
        ({"JAVA_TOOL_OPTIONS": "-Xmx3g", "JDK_JAVA_OPTIONS": "-Xmx1g"}, [], jvm(3 * GI)),
        ({"JAVA_OPTS": "-Xmx3g", "CATALINA_OPTS": "-Xmx2g"}, [], jvm(2 * GI)),
        ({"SOLR_OPTS": "-Xmx2g -XX:MaxRAMPercentage=75"}, [], jvm(2 * GI)),
        ({}, ["java", "-jar", "a.jar", "-Xmx1g"], jvm(follows_limit=True)),
        ({}, ["/usr/bin/java", "-cp", "lib", "-jar", "-Xmx1g", "a.jar"], jvm(GI)),
        ({}, ["java", "-XX:InitialRAMPercentage=50.0", "Main"], jvm(None, 2 * GI, follows_limit=True)),
        ({}, ["java", "@options", "Main"], jvm(follows_limit=True, unreadable=True)),
        ({"H": "2g"}, ["java", "-Xmx$(H)", "Main"], jvm(2 * GI)),
        ({"X": "-Xms1g"}, ["sh", "-c", "cd /; exec java $X -Xmx${H:-2g} -jar a.jar"], jvm(2 * GI, GI)),
        ({}, ["sh", "-c", 'export JAVA_OPTS="-Xms1g -Xmx2g"; ./run'], jvm(2 * GI, GI)),
        ({"M": LIMIT, "JAVA_OPTS": "-Xms$(M)m -Xmx$(M)m"}, [], jvm(None, 4 * GI, follows_limit=True)),
        ({"JAVA_OPTS": SECRET}, [], jvm(follows_limit=True, unreadable=True)),
        ({"P": SECRET, "JAVA_OPTS": "-Dp=$(P) -Xmx1g"}, [], jvm(GI)),
        ({"BPL_JVM_THREAD_COUNT": 50}, [], jvm(follows_limit=True)),
        ({"GOMEMLIMIT": "900MiB"}, [], Runtime("go", 900 * MI)),
        ({"GOMEMLIMIT": "off"}, [], Runtime("go")),
        ({"GOMEMLIMIT": LIMIT}, [], Runtime("go", follows_limit=True)),
        ({"GOMEMLIMIT": SECRET}, [], Runtime("go", unreadable=True)),
        ({"NODE_OPTIONS": "--max-old-space-size=4096"}, ["node", "--max_old_space_size=1024"], Runtime("node", GI)),
        ({"NODE_OPTIONS": "--max-old-space-size-percentage=50"}, [], Runtime("node", follows_limit=True)),
        ({"DOTNET_GCHeapHardLimit": "C800000"}, [], Runtime("dotnet", 200 * MI)),
        ({}, ["dotnet", "a.dll"], Runtime("dotnet", follows_limit=True)),
        ({"CACHE": REQUEST}, [], Runtime(follows_request=True)),
    ],
)
def test_settings(variables, command, expected):
    assert decode(variables, command=command).shape.containers[0].runtime == expected


@pytest.mark.parametrize(
    ("container", "expected"),
    [
        ({"image": "example.com:5000/eclipse-temurin:21"}, jvm(follows_limit=True)),
        ({"image": "example/kafka-exporter"}, None),
        ({"envFrom": [{"secretRef": {"name": "s"}}]}, Runtime(imports_environment=True)),
        ({"env": 7, "command": {"a": 1}, "args": [1, None, True], "image": 2}, None),
        ({"env": [3, {"valueFrom": {"resourceFieldRef": {"resource": []}}}]}, None),
    ],
)
def test_images_imports_and_odd_values(container, expected):
    assert decode(**container).shape.containers[0].runtime == expected


@pytest.mark.parametrize("piece", ["$(", "${a:-", '"a', "java ", "A=", "9"])
def test_a_megabyte_does_not_hide_the_heap(piece):
    text = piece * (MI // len(piece))
    pod = decode({"JAVA_OPTS": text, "_JAVA_OPTIONS": "-Xmx1g"}, command=["sh", "-c", text])
    assert pod.shape.containers[0].runtime.max_heap == GI


def test_references_that_double_are_cut_off():
    variables = {"V0": "ab"} | {f"V{n + 1}": f"$(V{n})$(V{n})" for n in range(80)} | {"JAVA_OPTS": "$(V80)"}
    assert decode(variables).shape.containers[0].runtime.unreadable


def test_no_text_is_kept_and_replicas_share_a_shape():
    pods = [decode({"JAVA_OPTS": f"-Xmx1g -Dp=hunter{n}"}, args=[f"hunter{n}"]) for n in range(2)]
    assert pods[0].shape is pods[1].shape
    assert b"hunter" not in b"".join(encode_snapshot(Snapshot(0, pods)))
    assert "hunter" not in repr(processes._remembered)
    [held] = shapes._last[0].spec.containers
    assert (bytes(held.env), bytes(held.args)) == (b"", b"")
