import ctypes
import os
import platform
import threading

import pytest

from tests.lab.cluster import Lab
from tests.lab.processes import run
from tests.lab.programs import ProgramMissing, may_fetch, program
from tests.node.cluster import SCRAPE_SECONDS, Cluster
from tests.node.images import build_images
from tests.node.machine import Machine
from tests.node.workloads import AT_THE_START

_CLONE_NEWNET = 0x40000000
_PROGRAMS = ("buildah", "mmdebstrap", "mke2fs", "ip", "etcd", "kube-apiserver", "kubectl", "kubelet", "helm")
_PROGRAMS += ("metrics-server", "kube-state-metrics", "prometheus", "alertmanager", "libfaketime")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """One boot serves all the tests."""
    _skip_where_it_cannot_run()
    for name in _PROGRAMS:  # while there is a network
        program(name)
    build_images(images := tmp_path_factory.mktemp("images"))
    _leave_the_network()
    with (
        Lab(folder=tmp_path_factory.mktemp("lab"), metric_resolution=SCRAPE_SECONDS, endpoints=True) as lab,
        Machine(lab, images) as machine,
        Cluster(lab, machine) as started,
    ):
        started.monitor()
        for each in AT_THE_START:
            started.create(each)
        started.install()
        yield started


def _skip_where_it_cannot_run():
    if (platform.system(), platform.machine()) != ("Linux", "x86_64") or os.geteuid() != 0:
        pytest.skip("the real node needs root on x86-64 Linux, to make its disk and its network")
    if not may_fetch():
        pytest.skip("the real node is built from packages: set FITGAUGE_LAB_FETCH=1")
    if threading.active_count() > 1:
        pytest.skip("the real node needs a run of its own, since threads that exist would stay in the host's network")
    try:
        program("qemu")
    except ProgramMissing as missing:
        pytest.skip(f"QEMU can't be had: {missing}")


def _leave_the_network():
    """For one that has only loopback. The guest can reach whatever QEMU can."""
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
        pytest.skip(f"the real node needs a network namespace: {os.strerror(ctypes.get_errno())}")
    run(program("ip"), "link", "set", "lo", "up")
