"""The guest's disk and the container images, all made from Debian's packages, so that no registry is needed."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from fitgauge import __version__
from tests.lab.processes import run
from tests.lab.programs import cached, program

REPOSITORY = Path(__file__).parents[2]
BUSYBOX = "busybox:lab"
FITGAUGE = f"fitgauge:{__version__}"  # what the chart's default values name
_TRUSTED = "/etc/ssl/certs/ca-certificates.crt"


@dataclass(frozen=True)
class DebianRoot:
    name: str
    packages: str
    needs = "mmdebstrap"

    @property
    def folder(self):
        return f"root-trixie-{self.name}"

    def fetch(self, target):
        unread = (f"--dpkgopt=path-exclude=/usr/share/{each}/*" for each in ("doc", "man", "locale"))
        options = ("--variant=minbase", f"--include={self.packages}", *unread)
        run(program("mmdebstrap"), *options, "trixie", target / "root", timeout=1200)


_PYTHON = DebianRoot("python", "python3-venv,python-is-python3,ca-certificates")
_GUEST = DebianRoot(
    "guest",
    "linux-image-cloud-amd64,systemd-sysv,dbus,containerd,runc,containernetworking-plugins,iptables,nftables,"
    "iproute2,busybox-static",
)


def guest_root():
    return cached(_GUEST) / "root"


def build_images(target):
    """Writes an archive of each image. The Dockerfile is built as it is, but on a base of our own."""
    with tempfile.TemporaryDirectory() as storage:

        def buildah(*arguments):
            own = (f"--root={storage}/root", f"--runroot={storage}/run", "--storage-driver=vfs")
            return run(program("buildah"), *own, *arguments, env={"BUILDAH_ISOLATION": "chroot"}, timeout=1200).strip()

        def from_folder(folder, image, *config):
            container = buildah("from", "scratch")
            buildah("add", container, folder, "/")
            buildah("config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", *config, container)
            buildah("commit", "--rm", container, f"localhost/{image}")

        from_folder(cached(_PYTHON) / "root", "python:lab")
        arguments = ("--build-arg=PYTHON_IMAGE=localhost/python:lab", f"--volume={_TRUSTED}:{_TRUSTED}:ro")
        buildah("build", "--pull-never", *arguments, f"--tag=localhost/{FITGAUGE}", REPOSITORY)

        (tools := Path(storage, "busybox/bin")).mkdir(parents=True)
        shutil.copy(guest_root() / "usr/bin/busybox", tools)
        for name in set(run(tools / "busybox", "--list").split()) - {"busybox"}:
            (tools / name).symlink_to("busybox")
        from_folder(tools.parent, BUSYBOX, "--cmd=sleep inf")  # it is each pod's sandbox too

        for name, image in (("fitgauge", FITGAUGE), ("busybox", BUSYBOX)):
            buildah("push", f"localhost/{image}", f"docker-archive:{target / name}.tar:{image}")
