"""The real programs that tests run, fetched once into a cache.

`python -m tests.lab.programs [NAME...]` fetches ahead of time; without names, those that the lab's tests need.
Tests fetch nothing themselves unless FITGAUGE_LAB_FETCH=1 or CI=true.
"""

import asyncio
import fcntl
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path


class ProgramMissing(RuntimeError):
    pass


@dataclass(frozen=True)
class Conda:
    package: str
    version: str
    executable: str
    needs = "a build on conda-forge for this system"

    @property
    def folder(self):
        return f"conda-{self.package}-{self.version}"

    def fetch(self, target):
        import rattler

        async def install():
            records = await rattler.solve(
                ["conda-forge"],
                [f"{self.package} =={self.version}"],
                gateway=rattler.Gateway(cache_dir=cache_dir() / "rattler"),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            await rattler.install(records, target, cache_dir=cache_dir() / "rattler", show_progress=False)

        # In a thread of its own, because the caller may already be inside an event loop.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, install()).result()


@dataclass(frozen=True)
class Debian:
    """Unpacked, not installed: that needs no root and starts no service. The distribution picks the version."""

    package: str
    executable: str
    needs = "Debian's apt-get"

    @property
    def folder(self):
        return f"debian-{self.package}"

    def fetch(self, target):
        try:
            _run("apt-get", "download", self.package, cwd=target)
        except ProgramMissing:  # the system's package lists are absent or old, so use lists of our own
            with tempfile.TemporaryDirectory() as lists:
                Path(lists, "partial").mkdir()
                apt = ("apt-get", "-o", f"Dir::State::Lists={lists}", "-o", f"Dir::Cache={lists}")
                _run(*apt, "update")
                _run(*apt, "download", self.package, cwd=target)
        [archive] = target.glob("*.deb")
        _run("dpkg", "-x", archive, target)
        archive.unlink()


@dataclass(frozen=True)
class Go:
    module: str
    version: str
    package: str
    executable: str
    needs = "Go"

    @property
    def folder(self):
        return f"go-{self.executable}-{self.version}"

    def fetch(self, target):
        # `go install` refuses modules with replace directives; a scratch module ignores them.
        package = f"{self.module}/{self.package}".rstrip("/")
        with tempfile.TemporaryDirectory() as scratch:
            _run("go", "mod", "init", "scratch", cwd=scratch)
            _run("go", "get", "-tool", f"{package}@{self.version}", cwd=scratch)
            build = ("go", "build", "-trimpath", "-ldflags=-s -w", "-o", target / self.executable, package)
            _run("nice", *build, cwd=scratch, env=os.environ | {"CGO_ENABLED": "0"})


class GoAsReleased(Go):
    """Built inside its own module, for a program that needs its replace directives."""

    def fetch(self, target):
        module = json.loads(_run("go", "mod", "download", "-json", f"{self.module}@{self.version}", cwd=target))
        build = ("go", "build", "-tags=slicelabels", "-trimpath", "-ldflags=-s -w", "-o", target / self.executable)
        _run("nice", *build, f"./{self.package}", cwd=module["Dir"], env=os.environ | {"CGO_ENABLED": "0"})


@dataclass(frozen=True)
class Installed:
    """Too entangled with the system to unpack into a cache, so found on PATH."""

    package: str
    commands: tuple[str, ...]

    def find(self):
        return next((Path(found) for command in self.commands if (found := shutil.which(command))), None)

    def install(self):
        env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        apt = ("apt-get", "-o", "DPkg::Lock::Timeout=300")
        _run(*apt, "update", env=env)
        _run(*apt, "install", "-y", "--no-install-recommends", self.package, env=env)


KUBERNETES = os.environ.get("FITGAUGE_LAB_KUBERNETES", "1.34.3")
PROMETHEUS_3 = "v0.313.7"  # Prometheus 3.13.7 as a Go module

SOURCES = {
    "etcd": Conda("etcd", "3.4.16", "bin/etcd"),
    "kube-apiserver": Conda("kubernetes-server", KUBERNETES, "bin/kube-apiserver"),
    "kube-controller-manager": Conda("kubernetes-server", KUBERNETES, "bin/kube-controller-manager"),
    "kube-scheduler": Conda("kubernetes-server", KUBERNETES, "bin/kube-scheduler"),
    "kubectl": Conda("kubernetes-client", KUBERNETES, "bin/kubectl"),
    "kubelet": Conda("kubernetes-node", KUBERNETES, "bin/kubelet"),
    "kube-proxy": Conda("kubernetes-node", KUBERNETES, "bin/kube-proxy"),
    "helm": Conda("kubernetes-helm", "3.19.0", "bin/helm"),
    "helm4": Conda("kubernetes-helm", "4.2.0", "bin/helm"),
    "kustomize": Conda("kustomize", "5.8.1", "bin/kustomize"),
    # The first of the builds, because every lab waits for it.
    "metrics-server": Go("sigs.k8s.io/metrics-server", "v0.8.1", "cmd/metrics-server", "metrics-server"),
    "prometheus": Debian("prometheus", "usr/bin/prometheus"),
    "promtool": Debian("prometheus", "usr/bin/promtool"),
    "prometheus3": Go("github.com/prometheus/prometheus", PROMETHEUS_3, "cmd/prometheus", "prometheus"),
    "promtool3": Go("github.com/prometheus/prometheus", PROMETHEUS_3, "cmd/promtool", "promtool"),
    # Debian's Alertmanager reads its templates from /usr/share, so it does not run unpacked.
    "alertmanager": Go("github.com/prometheus/alertmanager", "v0.28.1", "cmd/alertmanager", "alertmanager"),
    "victoria-metrics": Debian("victoria-metrics", "usr/bin/victoria-metrics"),
    "thanos": GoAsReleased("github.com/thanos-io/thanos", "v0.41.0", "cmd/thanos", "thanos"),
    "amtool": Debian("prometheus-alertmanager", "usr/bin/amtool"),
    "libfaketime": Debian("libfaketime", f"usr/lib/{platform.machine()}-linux-gnu/faketime/libfaketimeMT.so.1"),
    "kube-state-metrics": Go("k8s.io/kube-state-metrics/v2", "v2.18.0", "", "kube-state-metrics"),
    "biome": Conda("biome", "2.4.10", "bin/biome"),
    "actionlint": Conda("actionlint", "1.7.12", "bin/actionlint"),
    "shellcheck": Conda("shellcheck", "0.11.0", "bin/shellcheck"),
    "node": Installed("nodejs", ("node",)),
    "npm": Installed("npm", ("npm",)),
    "chromium": Installed("chromium", ("chromium", "chromium-browser", "google-chrome")),
    "soffice": Installed("libreoffice-calc-nogui", ("soffice", "libreoffice")),
    "qemu": Installed("qemu-system-x86", ("qemu-system-x86_64",)),
    "buildah": Installed("buildah", ("buildah",)),
    "mmdebstrap": Installed("mmdebstrap", ("mmdebstrap",)),
    "mke2fs": Installed("e2fsprogs", ("mke2fs",)),
    "ip": Installed("iproute2", ("ip",)),
}
_ON_REQUEST_ONLY = {
    "kubelet",
    "kube-proxy",
    "helm4",
    "prometheus3",
    "promtool3",
    "victoria-metrics",
    "thanos",
    "kube-state-metrics",
    "biome",
    "actionlint",
    "shellcheck",
    *(name for name, source in SOURCES.items() if isinstance(source, Installed)),
}


def cache_dir():
    return Path(os.environ.get("FITGAUGE_LAB_CACHE") or Path.home() / ".cache" / "fitgauge-lab").resolve()


def may_fetch():
    """Fetching takes minutes and a network, which a plain run of the tests should not need."""
    return os.environ.get("CI") == "true" or os.environ.get("FITGAUGE_LAB_FETCH") == "1"


def program(name):
    """The path of a program, fetched if need be and allowed.

    Where it can't be had, a test that asked for it is skipped with the reason; with CI=true it fails.
    FITGAUGE_LAB_PROMETHEUS=3 turns `prometheus` and `promtool` into version 3.
    """
    in_ci, pytest = os.environ.get("CI") == "true", sys.modules.get("pytest")
    try:
        return _obtain(name, fetch=may_fetch() or not pytest, may_install=in_ci)
    except ProgramMissing as missing:
        if in_ci or not pytest:
            raise
        pytest.skip(str(missing))


def _obtain(name, fetch, may_install):
    if name in ("prometheus", "promtool") and os.environ.get("FITGAUGE_LAB_PROMETHEUS") == "3":
        name += "3"
    source = SOURCES[name]
    if isinstance(source, Installed):
        if not source.find() and may_install and os.geteuid() == 0:
            source.install()
        if found := source.find():
            return found
        raise ProgramMissing(f"{name} is not on PATH: install it (on Debian, the package {source.package})")
    try:
        return cached(source, fetch) / source.executable
    except Exception as error:
        on_path = shutil.which(name) if isinstance(source, Debian) else None
        if on_path:
            return Path(on_path)
        raise ProgramMissing(f"{name} is not available: {error}") from error


def cached(source, fetch=True):
    target = cache_dir() / source.folder
    complete = target / ".complete"
    if not complete.exists():
        if not fetch:
            raise ProgramMissing(f"FITGAUGE_LAB_FETCH=1 fetches it, which needs {source.needs}")
        cache_dir().mkdir(parents=True, exist_ok=True)
        with open(f"{target}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                shutil.rmtree(target, ignore_errors=True)
                target.mkdir()
                source.fetch(target)
                complete.touch()
    return target


def _run(*command, **options):
    try:
        done = subprocess.run(command, capture_output=True, text=True, **options)
    except FileNotFoundError as error:
        raise ProgramMissing(f"{command[0]} is not installed") from error
    if done.returncode:
        raise ProgramMissing(f"{' '.join(map(str, command))} failed: {done.stderr[-2000:]}")
    return done.stdout


def main(names):
    if unknown := [name for name in names if name not in SOURCES]:
        sys.exit(f"unknown program {', '.join(unknown)}; choose from {', '.join(SOURCES)}")
    for name in names or [name for name in SOURCES if name not in _ON_REQUEST_ONLY]:
        try:
            print(name, _obtain(name, fetch=True, may_install=True), flush=True)
        except ProgramMissing as missing:
            sys.exit(str(missing))


if __name__ == "__main__":
    main(sys.argv[1:])
