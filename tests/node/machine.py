"""The guest. QEMU emulates it in software, and gives it a network in user space: no KVM and no device of the host."""

import json
import shutil
import socket
from pathlib import Path

from tests.lab.processes import Process, run
from tests.lab.programs import program
from tests.node.images import guest_root

NODE = "real"
ADDRESS = "10.0.2.15"  # the guest's own, and on the host an alias of loopback, from which QEMU forwards ports
HOST = "10.0.2.2"  # the host's loopback, as the guest sees it
NODE_PORT = 30093
_SHELL_PORT, _KUBELET_PORT = 7000, 10250


class Machine(Process):
    def __init__(self, lab, images):
        self._lab, self._disk = lab, lab.folder / "disk"
        self._make_disk(images)
        # QEMU turns this source into HOST. The guest would drop packets that come from its own address.
        run(program("ip"), "route", "add", "local", ADDRESS, "dev", "lo", "src", "127.0.0.1")
        forwards = (f"hostfwd=tcp:{ADDRESS}:{port}-:{port}" for port in (_SHELL_PORT, _KUBELET_PORT, NODE_PORT))
        [kernel], [initrd] = (guest_root().glob(f"boot/{name}-*") for name in ("vmlinuz", "initrd.img"))
        command = [
            program("qemu"),
            *("-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"),
            *("-accel", "tcg", "-cpu", "Westmere", "-smp", "2", "-m", "3G"),  # numpy needs x86-64-v2
            *("-kernel", kernel, "-initrd", initrd),
            *("-append", f"root=/dev/vda rw console=ttyS0 psi=1 mitigations=off net.ifnames=0 systemd.hostname={NODE}"),
            *("-drive", f"file={self._disk},format=raw,if=virtio,cache=unsafe"),
            *("-nic", f"user,model=virtio-net-pci,ipv6=off,{','.join(forwards)}"),
        ]
        super().__init__(command, lab.folder / "console.log")

    def __enter__(self):
        try:
            self.start().wait_until(self._is_ready, timeout=900, interval=2)
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self._disk.unlink()  # pytest keeps its folders

    def shell(self, script):
        """Runs as root in the guest, and returns the output."""
        with socket.create_connection((ADDRESS, _SHELL_PORT), timeout=120) as connection:
            connection.sendall(f"(set -e; {script}) 2>&1; printf '\\n%s' $?; exit\n".encode())
            output, _, code = connection.makefile().read().rpartition("\n")
        assert code == "0", f"{script}: {output}"
        return output

    def _is_ready(self):
        conditions = self._lab.api.get("Node", NODE)["status"]["conditions"]
        return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)

    def _make_disk(self, images):
        lab, root = self._lab, self._disk.with_name("root")
        run("cp", "--archive", guest_root(), root)
        own = shutil.copytree(Path(__file__).with_name("guest"), root / "lab")
        shutil.move(images, own / "images")
        certificate, key = lab.ca.issue("kubelet", ADDRESS)
        for name, source in {"ca.crt": lab.ca.file, "kubelet.crt": certificate, "kubelet.key": key}.items():
            shutil.copy(source, own / name)
        for name in ("kubelet", "kube-proxy"):
            shutil.copy(program(name), own)
        config = json.loads(lab.kubeconfig.read_text())
        server = lab.api_server.url.replace("127.0.0.1", HOST)
        cluster = {"server": server, "tls-server-name": "localhost", "certificate-authority": "/lab/ca.crt"}
        config["clusters"][0]["cluster"] = cluster
        (own / "kubeconfig").write_text(json.dumps(config))
        shutil.move(own / "containerd.toml", root / "etc/containerd/config.toml")
        shutil.move(own / "lab.service", root / "etc/systemd/system")
        (root / "etc/systemd/system/multi-user.target.wants/lab.service").symlink_to("../lab.service")
        (root / "etc/resolv.conf").write_text("")
        (root / "etc/hostname").write_text(NODE)
        run(program("mke2fs"), "-q", "-t", "ext4", "-d", root, self._disk, "12G")
        shutil.rmtree(root)
