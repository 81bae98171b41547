"""The guest's own cgroup files, which every usage source is held against."""

ROOT = "/sys/fs/cgroup"


class Cgroup:
    def __init__(self, machine, path=ROOT):
        self._machine, self._path = machine, path

    @classmethod
    def of(cls, cluster, app, container="app"):
        pod = cluster.get("Pod", *cluster.wait_running(1, app))["status"]
        statuses = {each["name"]: each for each in pod["containerStatuses"] + pod.get("initContainerStatuses", [])}
        identity = statuses[container]["containerID"].removeprefix("containerd://")
        return cls(cluster.machine, cluster.machine.shell(f"ls -d {ROOT}/kubepods.slice/*/*/*{identity}.scope").strip())

    def read(self, name):
        return self._machine.shell(f"cat {self._path}/{name}").strip()

    def write(self, name, value):
        self._machine.shell(f"echo {value} > {self._path}/{name}")

    def counts(self, name):
        return {key: int(value) for key, value in map(str.split, self.read(name).splitlines())}

    def working_set(self):
        stat = self.counts("memory.stat")
        used = stat["anon"] + stat["file"] if self._path == ROOT else int(self.read("memory.current"))
        return used - stat["inactive_file"]

    def cpu_seconds(self):
        return self.counts("cpu.stat")["usage_usec"] / 1e6
