"""What a container's process is told about its resources."""

import re
from itertools import pairwise

from msgspec.structs import replace

from fitgauge.model.runtime import Runtime
from fitgauge.sources.cluster.decode.caches import read_cache
from fitgauge.sources.cluster.decode.jvm import read_jvm
from fitgauge.sources.cluster.decode.launch import FED, HIDDEN, Launch, split

_GO_SIZE = re.compile(r"([0-9]{1,19})(?:([KMGT])iB|B)?")
_NODE_FLAG = re.compile(r"--max-old-space-size(-percentage)?(?:=| )(\S*)")
_CLAIMING_NAME = re.compile(
    r"(?i)(?:(?:^|_)(?:MAX_?)?HEAP(?:_*(?:MAX|MIN|INITIAL))?(?:_*SIZE)?(?:_MB)?|XM[XS]|MAX_?MEMORY"
    r"|(?:JVM|JAVA|DAEMON|DRIVER|EXECUTOR)_(?:MAX_)?MEM(?:ORY)?)$"
)
_CLAIMING_WORD = re.compile(r"HEAP|XM|MEM")  # one of these is in each such name
_CLAIMED_SIZE = re.compile(r"(?i)([0-9]{1,19}(?:\.[0-9]{1,19})?)(?:([kmgt])i?b?)?")
_DIGITS = re.compile(r"[0-9]{1,19}")
_HEXADECIMAL = re.compile(r"(?:0[xX])?[0-9a-fA-F]{1,16}")
_RAY_CPUS = re.compile(r"--num-cpus[= ]([0-9]{1,9})\b")
_DOTNET = ("DOTNET_", "COMPlus_", "ASPNETCORE_")


def read_runtime(launch: Launch, image: str, limit: float | None) -> Runtime | None:
    programs = {word.rpartition("/")[2] for word in launch.words}
    candidates = (
        read_jvm(launch, image, limit),
        _strimzi(launch, limit),
        _go(launch),
        _node(launch, programs),
        _dotnet(launch, programs, image),
        read_cache(launch),
    )
    # Some platforms give every container the variables of several runtimes.
    found = [runtime for runtime in candidates if runtime]
    claimed = max([_claimed(launch, programs | {image}), *(runtime.claimed or 0 for runtime in found)])
    ray_cpus = _ray_cpus(launch)
    if not (found or claimed or launch.fed_by or launch.imports or ray_cpus is not None):
        return None
    return replace(
        max(found, key=lambda runtime: runtime.max_heap or 0, default=Runtime()),
        initial_heap=max((runtime.initial_heap or 0 for runtime in found), default=0) or None,
        follows_limit="limits.memory" in launch.fed_by or any(runtime.follows_limit for runtime in found),
        follows_request="requests.memory" in launch.fed_by,
        unreadable=any(runtime.unreadable for runtime in found),
        imports_environment=launch.imports,
        claimed=claimed or None,
        follows_node=any(runtime.follows_node for runtime in found),
        cache=max((runtime.cache or 0 for runtime in found), default=0) or None,
        ray_cpus=ray_cpus,
    )


def _claimed(launch: Launch, programs: set[str]) -> float:
    """Start scripts make a heap, and caches a ceiling, of settings such as SOLR_HEAP=4g and --maxmemory 4gb."""
    # A search of each name took a fifth of the time for a new container, and few have such a name.
    candidates = launch.variables if _CLAIMING_WORD.search(" ".join(launch.variables).upper()) else ()
    names = [name for name in candidates if name != "STRIMZI_DYNAMIC_HEAP_MAX"]  # only a cap on a share
    texts = [launch.variables[name] for name in names if _CLAIMING_NAME.search(name)]
    flags = ("--maxmemory", "-m", "--memory-limit") if "memcached" in programs else ("--maxmemory",)
    words = [part for word in launch.words for part in word.split("=", 1)]
    texts += [value for flag, value in pairwise(words) if flag in flags]
    sizes = []
    for size in filter(None, map(_CLAIMED_SIZE.fullmatch, texts)):
        number = float(size[1])
        if size[2]:
            sizes.append(number * 1024 ** " kmgt".index(size[2].lower()))
        else:  # without a unit it is MiB, unless that would be over a TiB
            sizes.append(number * 2**20 if number < 2**20 else number)
    return max(sizes, default=0)


def _ray_cpus(launch: Launch) -> float | None:
    """A command of the user's own can take the one that KubeRay made from a variable, which Launch expands."""
    stated = _RAY_CPUS.findall(" ".join(launch.words)) if "ray" in launch.words else []
    return float(stated[-1]) if stated else None


def _strimzi(launch: Launch, limit: float | None) -> Runtime | None:
    """Its start script sets -Xms and -Xmx to a share of the memory that the JVM sees, unless there are heap options."""
    variables = launch.variables
    options = variables.get("KAFKA_HEAP_OPTS")
    percent, most = (variables.get(f"STRIMZI_DYNAMIC_HEAP_{name}", "") for name in ("PERCENTAGE", "MAX"))
    if options or not _DIGITS.fullmatch(percent):
        # The operator sets this one only until there is a memory request or limit, and the share from then on.
        waits = options == "-Xms128M" and any(name.startswith("STRIMZI_") for name in variables)
        return Runtime("jvm", follows_limit=True, follows_node=True) if waits else None
    cap = float(most) if _DIGITS.fullmatch(most) else None
    if not limit:
        return Runtime("jvm", follows_limit=True, follows_node=not cap, claimed=cap)
    return Runtime("jvm", initial_heap=min(limit * min(int(percent), 100) / 100, cap or limit), follows_limit=True)


def _go(launch: Launch) -> Runtime | None:
    value = launch.variables.get("GOMEMLIMIT")
    if value is None:
        return None
    if size := _GO_SIZE.fullmatch(value):
        return Runtime("go", max_heap=float(size[1]) * 1024 ** " KMGT".index(size[2] or " ") or None)
    return Runtime("go", unreadable=HIDDEN in value)


def _node(launch: Launch, programs: set[str]) -> Runtime | None:
    options = split(launch.variables.get("NODE_OPTIONS", ""))
    own, given = (_NODE_FLAG.findall(" ".join(words).replace("_", "-")) for words in (options, launch.words))
    # Further on in a command, `node` is as often the name of a subcommand.
    runs_node = bool(launch.words) and launch.words[0].rpartition("/")[2] == "node"
    if not (options or given or runs_node or programs & {"nodejs", "npm", "npx"}):
        return None
    sizes = [value for percentage, value in own + given if not percentage]
    fixed = bool(sizes) and len(sizes) == len(own + given)  # a percentage beats any size
    size = sizes[-1] if fixed else ""
    return Runtime(
        "node",
        max_heap=float(size) * 2**20 or None if _DIGITS.fullmatch(size) else None,
        follows_limit=not fixed,
        unreadable=any(HIDDEN in word for word in options) or (fixed and not _DIGITS.fullmatch(size.lstrip(FED))),
    )


def _dotnet(launch: Launch, programs: set[str], image: str) -> Runtime | None:
    own = {name: value for name, value in launch.variables.items() if name.startswith(_DOTNET)}
    if not (own or "dotnet" in programs or image in ("aspnet", "dotnet")):
        return None
    settings = {name.partition("_")[2]: value for name, value in sorted(own.items())}  # DOTNET_ beats COMPlus_

    def size(name: str) -> float:
        return float(int(settings[name], 16)) if _HEXADECIMAL.fullmatch(settings.get(name, "")) else 0

    heap = sum(size(f"GCHeapHardLimit{part}") for part in ("SOH", "LOH", "POH")) or size("GCHeapHardLimit")
    hidden = any(HIDDEN in value for name, value in settings.items() if name.startswith("GCHeapHardLimit"))
    return Runtime("dotnet", max_heap=heap or None, follows_limit=not heap, unreadable=hidden)
