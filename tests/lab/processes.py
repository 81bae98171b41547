"""Child processes that never outlive the process that started them."""

import os
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.lab.waiting import eventually

# The kernel sends the parent-death signal when the spawning *thread* ends, so one lasting thread spawns them all.
_spawner = ThreadPoolExecutor(1, thread_name_prefix="lab-spawner")
# Only Linux has that signal. Elsewhere a child is ended by its `with` block, and outlives a parent that is killed.
_DIE_WITH_PARENT = ("setpriv", "--pdeathsig", "KILL") if shutil.which("setpriv") else ()
_ports_given = set()


class ProcessDied(RuntimeError):
    pass


def free_port():
    """A port below the ephemeral range, so that no outgoing connection takes it while its server is stopped."""
    first = int(os.environ.get("FITGAUGE_LAB_FIRST_PORT") or 20000 + os.getpid() * 97 % 10000)
    for port in range(first, 32768):
        if port not in _ports_given:
            _ports_given.add(port)
            with socket.socket() as probe:
                try:
                    probe.bind(("127.0.0.1", port))
                except OSError:
                    continue
            return port
    raise RuntimeError("no free port")


def local_environment(extra=None):
    """Ours, less whatever could point a child at something outside the lab."""
    outside = ("KUBECONFIG", "KUBERNETES_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
    kept = {name: value for name, value in os.environ.items() if not name.upper().startswith(outside)}
    return kept | {name: str(value) for name, value in (extra or {}).items()}


def run(*command, stdin=None, check=True, env=None, timeout=180):
    """Runs a command to its end. Returns its stdout, or with check=False the CompletedProcess."""
    words = [str(word) for word in command]
    done = subprocess.run(
        [*_DIE_WITH_PARENT, *words],
        input=stdin,
        capture_output=True,
        text=True,
        env=local_environment(env),
        timeout=timeout,
    )
    if not check:
        return done
    assert done.returncode == 0, f"{' '.join(words)} exited {done.returncode}:\n{done.stderr}"
    return done.stdout


class Process:
    """A server that can be stopped and started again. `ready` is polled as by `eventually`."""

    def __init__(self, command, log_file, ready=None, env=None):
        self.command = [str(word) for word in command]
        self.log_file = Path(log_file)
        self._ready = ready
        self._env = local_environment(env)
        self._child = None

    @property
    def pid(self):
        return self._child.pid

    @property
    def running(self):
        return self._child is not None and self._child.poll() is None

    def start(self, wait=True):
        if not self.running:
            with self.log_file.open("ab") as log:
                self._child = _spawner.submit(
                    subprocess.Popen,
                    [*_DIE_WITH_PARENT, *self.command],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=self._env,
                ).result()
        if wait and self._ready:
            self.wait_until(self._ready, timeout=240)
        return self

    def wait_until(self, check, timeout=90, interval=0.1):
        """Like `eventually`, but gives up when the process dies, and shows its log."""

        def alive_and_passing():
            if not self.running:
                raise ProcessDied(f"{self.log_file.stem} exited {self._child.returncode}")
            return check()

        try:
            return eventually(alive_and_passing, timeout, interval)
        except Exception as error:
            error.add_note(f"end of {self.log_file.name}:\n{self.log()[-3000:]}")
            raise

    def send(self, signal_number):
        self._child.send_signal(signal_number)

    def stop(self, signal_number=signal.SIGTERM, timeout=30):
        """Returns the exit code."""
        if self._child is None:
            return None
        self.send(signal_number)
        try:
            return self._child.wait(timeout)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self):
        return self.stop(signal.SIGKILL)

    def log(self):
        return self.log_file.read_text(errors="replace")

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()
