"""A cluster with history, as a state folder and a dump, for `edit` and `check` to be run against."""

from fitgauge import engine
from fitgauge.history.past_usage import PastUsage
from fitgauge.history.signs import Sign
from fitgauge.store.state_folder import StateFolder
from tests.builders import NOW, cli, hardly_used, new_state, node, saved, snapshot, stamp, with_history


def runner(tmp_path, pods, usage, days=14, around=(), **more):
    """Returns a function that runs a command against that cluster."""
    flags = source_flags(tmp_path, pods, usage, days, around, **more)
    return lambda *arguments: cli(*arguments, *flags, "--log.level=error")


def source_flags(tmp_path, pods, usage, days=14, around=(), signs=(), **history):
    """`usage` is (cores, bytes) by container name. No cores stands for hardly any."""
    state = new_state()
    keeper = StateFolder(tmp_path / "state", state, 30, demo=False)
    seen = snapshot(*pods)
    for key in {(*seen.workload_of(pod.shape), each.name) for pod in seen.pods for each in pod.shape.containers}:
        if key[3] in usage:
            cores, memory = usage[key[3]]
            with_history(cores or hardly_used, memory, days=days, state=state, key=key, **history)
            engine.learn(state, PastUsage([], NOW, signs=[Sign(key, *each) for each in signs]), NOW)
    keeper.close(None)
    dump = saved(tmp_path / "cluster.json", node(cpu=16, memory="64Gi"), *pods, *around)
    return ["--from", str(dump), "--now", stamp(NOW), "--state-dir", str(tmp_path / "state")]
