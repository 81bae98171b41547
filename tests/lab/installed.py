"""Runs the chart's pod as a local process, in place of a container runtime."""

import base64
import re
import sys
from urllib.parse import urlsplit

from tests.lab.control_plane import fetch
from tests.lab.processes import Process

_IN_CLUSTER = (
    "import os, pathlib; from fitgauge.kube import discovery; from fitgauge.cli.main import main;"
    "discovery.SERVICE_ACCOUNT = pathlib.Path(os.environ['LAB_SERVICE_ACCOUNT']); main()"
)


class InstalledPod(Process):
    """It gets the pod's arguments, mounted files and token. Only paths and the listening host are moved: under a
    folder of the test's, and to the pod's loopback address. A claim's folder outlives the pod."""

    def __init__(self, sandbox, pod):
        self._sandbox, self._pod = sandbox, pod
        self.root = sandbox.folder / pod["metadata"]["uid"]
        [self._container] = pod["spec"]["containers"]
        host = pod["status"]["podIP"]
        ports = {each["name"]: each["containerPort"] for each in self._container["ports"]}
        self.address = f"{host}:{ports['metrics']}"
        self.token = sandbox.lab.token(pod["metadata"]["namespace"], pod["spec"]["serviceAccountName"])
        self._write("account", {"token": self.token, "ca.crt": sandbox.lab.ca.file.read_text()})
        self.mount()
        server = urlsplit(sandbox.lab.api_server.url)
        env = {"KUBERNETES_SERVICE_HOST": server.hostname, "KUBERNETES_SERVICE_PORT": server.port}
        arguments = [self._moved(each).replace("address=:", f"address={host}:") for each in self._container["args"]]
        probe = self._container["readinessProbe"]["httpGet"]
        super().__init__(
            [sys.executable, "-c", _IN_CLUSTER, *arguments],
            self.root / "fitgauge.log",
            lambda: fetch(f"http://{host}:{ports[probe['port']]}{probe['path']}").status == 200,
            env | {"LAB_SERVICE_ACCOUNT": self.root / "account"},
        )

    def mount(self):
        """Brings the mounted files up to date, as a kubelet does."""
        volumes = {each["name"]: each for each in self._pod["spec"]["volumes"]}
        namespace = self._pod["metadata"]["namespace"]
        for mount in self._container["volumeMounts"]:
            volume, files = volumes[mount["name"]], {}
            if "configMap" in volume:
                files = self._sandbox.get("ConfigMap", volume["configMap"]["name"], namespace)["data"]
            elif "secret" in volume:
                encoded = self._sandbox.get("Secret", volume["secret"]["secretName"], namespace)["data"]
                files = {name: base64.b64decode(text).decode() for name, text in encoded.items()}
            elif "persistentVolumeClaim" in volume:
                self._attach(volume["persistentVolumeClaim"]["claimName"], self.root / mount["mountPath"].lstrip("/"))
            self._write(mount["mountPath"].lstrip("/"), files)

    def _attach(self, claim, path):
        bound = self._sandbox.get("PersistentVolumeClaim", claim, self._pod["metadata"]["namespace"])
        (disk := self._sandbox.folder / bound["spec"]["volumeName"]).mkdir(exist_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.is_symlink():
            path.symlink_to(disk)

    def _write(self, folder, files):
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (self.root / folder / name).write_text(self._moved(text))

    def _moved(self, text):
        return re.sub(r"/(etc|var/lib)/fitgauge", rf"{self.root}\g<0>", text)
