"""A stand-in for a CSI driver. Defaulting, quotas, scheduling and binding are the real control plane's."""

import threading
from contextlib import suppress

from tests.lab.api import ApiError
from tests.lab.manifests import manifest

DRIVER = "disk.lab.example"
DEFAULT = {"storageclass.kubernetes.io/is-default-class": "true"}


def storage_class(name="standard", annotations=DEFAULT, provisioner=DRIVER):
    fields = {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}
    return manifest("storage.k8s.io/v1", "StorageClass", name, **fields) | {
        "metadata": {"name": name, "annotations": annotations}
    }


class Provisioner:
    """Makes a volume for each claim that the controller manager hands to DRIVER."""

    def __init__(self, sandbox):
        self._sandbox = sandbox
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._thread.join()

    def _run(self):
        while not self._stopped.wait(0.1):
            with suppress(ApiError):
                for claim in self._sandbox.api.list("PersistentVolumeClaim"):
                    asked = claim["metadata"].get("annotations", {}).get("volume.kubernetes.io/storage-provisioner")
                    if asked == DRIVER and claim["status"]["phase"] == "Pending":
                        with suppress(ApiError):  # made already, and not yet bound
                            self._sandbox.create(_volume(claim))


def _volume(claim):
    name = f"pvc-{claim['metadata']['uid']}"
    spec = {
        "accessModes": claim["spec"]["accessModes"],
        "capacity": claim["spec"]["resources"]["requests"],
        "storageClassName": claim["spec"]["storageClassName"],
        "claimRef": {key: claim["metadata"][key] for key in ("namespace", "name", "uid")},
        "csi": {"driver": DRIVER, "volumeHandle": name},
    }
    return manifest("v1", "PersistentVolume", name, spec=spec)
