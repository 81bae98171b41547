"""A JVM's heap settings. Which of them reach it depends on the image, so the largest reading counts."""

import re
from collections.abc import Iterable

from fitgauge.model.runtime import Runtime
from fitgauge.sources.cluster.decode.launch import FED, HIDDEN, Launch, split

_Flags = dict[str, float]  # by the names in _SETTINGS

_OWN_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
_OPTIONS = ("OPT", "OPTS", "OPTIONS", "ARGS", "FLAGS", "JVMFLAGS")  # the last word of a variable's name
_JVM_NAME = re.compile(r"JAVA|JVM|JDK|CATALINA|HEAP_OPTS")
_IMAGE = re.compile(
    r"(?:^|-)(?:java\d*|jdk\d*|jre\d*|openjdk\d*|temurin|amazoncorretto|semeru|sapmachine|tomcat|jetty|wildfly"
    r"|keycloak|jenkins|elasticsearch|opensearch|logstash|solr|kafka|zookeeper|cassandra|spark|flink|trino|neo4j"
    r"|sonarqube|nexus3|pulsar|activemq|hazelcast|nifi|druid|metabase)(?:$|-(?:debian\d+|runtime|runtimes|connect)$)"
)
_FLAG = re.compile(r"(?:-J)?(-Xm[xs]|-XX:\w+=)(.*)", re.DOTALL)
_SETTINGS = {
    "-Xmx": "max",
    "-XX:MaxHeapSize=": "max",
    "-Xms": "initial",
    "-XX:InitialHeapSize=": "initial",
    "-XX:MinHeapSize=": "least",
    "-XX:InitialRAMPercentage=": "initial_percent",
    "-XX:MaxRAMPercentage=": "max_percent",
    "-XX:MinRAMPercentage=": "small_percent",
    "-XX:MaxRAMFraction=": "max_fraction",
    "-XX:MaxDirectMemorySize=": "direct",
}
_SIZE = re.compile(r"([0-9]{1,19}(?:\.[0-9]{1,19})?)([kmgt]?)", re.IGNORECASE)
_TAKES_A_WORD = re.compile(r"-cp|-classpath|-p|--(?:class-path|(?:upgrade-)?module-path|(?:add|patch|enable)-[\w-]+)")
_MAIN = re.compile(r"[\w./][\w./*-]*|[;&|]")
_KAFKA_DEFAULT: _Flags = {"max": 2.0**30, "initial": 2.0**30}


def read_jvm(launch: Launch, image: str, limit: float | None) -> Runtime | None:
    variables, words = launch.variables, launch.words
    commands = _java_commands(words)
    loose = {} if commands else _flags(_until_the_jar(words))
    scripts = _script_flags(variables)
    paketo = any(name.startswith(("BPL_JVM_", "BPL_JAVA_")) for name in variables)
    named = scripts or any(name in variables for name in _OWN_VARIABLES)
    if not (commands or named or paketo or loose.keys() - {"unreadable"} or "-jar" in words or _IMAGE.search(image)):
        return None
    tool, jdk, last = (_flags(split(variables.get(name, ""))) for name in _OWN_VARIABLES)
    passed = [flags for flags in scripts if flags]
    if image in ("kafka", "cp-kafka") and not (words or passed or launch.imports):
        passed = [_KAFKA_DEFAULT]
    # Java 8 ignores JDK_JAVA_OPTIONS, and a script may or may not pass a variable on.
    readings = [tool | launcher | script | loose | last for launcher in (jdk, {}) for script in (*passed, {})]
    likely = [tool | jdk | {key: value for flags in passed for key, value in flags.items()} | loose | last]
    if commands:
        likely = [tool | jdk | command | last for command in commands]
        largest = {key: max(each.get(key, 0) for each in passed) for key in _SETTINGS.values() if passed}
        unused = {key: value for key, value in largest.items() if value}
        readings = [tool | first | command | last for first in (jdk, {}, unused) for command in commands]
    return Runtime(
        "jvm",
        max_heap=max(each["max"] + each.get("direct", 0) if each.get("max") else 0 for each in readings) or None,
        initial_heap=max(_initial_heap(each, limit) for each in readings) or None,
        follows_limit=paketo or any("max" not in each for each in likely),
        unreadable=any("unreadable" in each for each in readings),
        heap_share=max(map(_heap_share, likely)) or None,
    )


def _script_flags(variables: dict[str, str]) -> list[_Flags]:
    found = {}
    for name, value in variables.items():
        has_options = name.removesuffix("_APPEND").rpartition("_")[2] in _OPTIONS
        if name not in _OWN_VARIABLES and (has_options or "-Xm" in value or "-XX:" in value):
            flags = _flags(split(value))
            if _JVM_NAME.search(name) or flags.keys() - {"unreadable"}:
                found[name] = flags
    if "CATALINA_OPTS" in found:  # Tomcat's script puts it after JAVA_OPTS
        found["CATALINA_OPTS"] = found.pop("JAVA_OPTS", {}) | found["CATALINA_OPTS"]
    return list(found.values())


def _java_commands(words: list[str]) -> list[_Flags]:
    """Each `java` has the options up to its jar or main class; later words are the application's."""
    commands: list[list[str]] = []
    in_options, previous = False, ""
    for word in words:
        if not in_options:
            if in_options := word.rpartition("/")[2] == "java":
                commands.append([])
        elif _MAIN.fullmatch(word) and not _TAKES_A_WORD.fullmatch(previous):
            in_options = False
        else:
            commands[-1].append(word)
        previous = word
    return [_flags(options) for options in commands if options not in (["-version"], ["--version"])]


def _until_the_jar(words: list[str]) -> list[str]:
    return words[: words.index("-jar")] if "-jar" in words else words


def _flags(words: Iterable[str]) -> _Flags:
    flags: _Flags = {}
    for word in words:
        if word.startswith((HIDDEN, "@", "$(", "`", "-XX:Flags=", "-XX:VMOptionsFile=")):
            flags["unreadable"] = 1
        elif (flag := _FLAG.fullmatch(word)) and (setting := _SETTINGS.get(flag[1])):
            if size := _SIZE.fullmatch(flag[2].removeprefix(FED)):
                value = float(size[1]) * 1024 ** " kmgt".index(size[2].lower() or " ")
                # A maximum from the downward API overrides earlier ones, but is not fixed.
                flags[setting] = 0 if setting == "max" and FED in word else value
            else:
                flags["unreadable"] = 1
    return flags


def _heap_share(flags: _Flags) -> float:
    """-Xmx beats a percentage, and that beats the older fraction."""
    if "max" in flags:
        return 0
    fraction = flags.get("max_fraction")
    return min(flags.get("max_percent", 100 / fraction if fraction else 0), 100) / 100


def _initial_heap(flags: _Flags, limit: float | None) -> float:
    share = (limit or 0) * min(flags.get("initial_percent", 0), 100) / 100
    return max(flags.get("initial") or min(share, flags.get("max") or share), flags.get("least", 0))
