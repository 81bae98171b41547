import asyncio
import time


async def until(check):
    """Polls until `check()` is true. The deadline only ends a test that has failed."""
    deadline = time.monotonic() + 20
    while not check():
        assert time.monotonic() < deadline, f"line {check.__code__.co_firstlineno} never came true"
        await asyncio.sleep(0.002)


async def seen(source, check):
    """The first snapshot of which `check` is true."""
    deadline = time.monotonic() + 20
    while not check(snapshot := await source.snapshot()):
        assert time.monotonic() < deadline, f"line {check.__code__.co_firstlineno} is false of {snapshot}"
        await asyncio.sleep(0.002)
    return snapshot


def status_of(snapshot, source):
    [found] = (each for each in snapshot.sources if each.source == source)
    return found


def pod_names(snapshot):
    return sorted(pod.name for pod in snapshot.pods)
