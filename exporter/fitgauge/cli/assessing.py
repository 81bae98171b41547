"""For one-shot commands: reads the sources once, and assesses what they gave."""

import contextlib
import dataclasses
from collections.abc import Iterator

import structlog

from fitgauge import __version__, engine
from fitgauge.analysis.sizing.rivals import rivals_of
from fitgauge.cli.options import Options
from fitgauge.cli.reading import FIND_IT, open_backfill, open_source, open_supplement
from fitgauge.cli.running import result_of
from fitgauge.errors import FitgaugeError
from fitgauge.kube.discovery import NoClusterError
from fitgauge.model.snapshot import Snapshot
from fitgauge.sources.files import FixedSource
from fitgauge.sources.prometheus.backfill import Backfill
from fitgauge.sources.prometheus.cache import FORMAT, BlockCache
from fitgauge.sources.prometheus.checked import CheckedBackfill
from fitgauge.sources.prometheus.finding import WHAT_TO_PASS, ClusterBackfill
from fitgauge.sources.prometheus.naming import Wanted
from fitgauge.sources.prometheus.service import AUTO
from fitgauge.sources.source import Source
from fitgauge.store.cache import CacheFile
from fitgauge.store.identity import cluster_uid
from fitgauge.store.state_folder import read_last_snapshot, read_state

log = structlog.get_logger()


def supplemented(options: Options, *snapshots: Snapshot) -> list[Snapshot]:
    """With prices and GPUs' usage as of each one's time, for commands that read no history. The last is the newest."""
    if not options.has_prometheus:
        return list(snapshots)
    backfill = open_backfill(options, retry_forever=False)
    if isinstance(backfill, ClusterBackfill):
        try:
            result_of(backfill.find(snapshots[-1]))
        except FitgaugeError as error:
            log.warning(f"No prices or usage of GPUs from Prometheus: {error}.")
    return [_supplement_once(options, backfill, each)[0] for each in snapshots]


def snapshot_once(options: Options) -> Snapshot:
    return result_of(_read_once(_one_shot_source(options, engine.State(options.settings))))


def assess_once(options: Options) -> engine.Assessment:
    """From the sources that the flags name, and no others."""
    return _assess(options, None)[0]


def assess_with_notes(options: Options, wanted: Wanted | None = None) -> tuple[engine.Assessment, list[str]]:
    """For commands that advise: `auto` is the default. The notes say which Service gave history, or why none did.

    Where one workload is `wanted`, only its advice is of use, and nodes needed are not worked out.
    """
    if options.may_find_prometheus:
        options = dataclasses.replace(options, prometheus=FIND_IT)
    return _assess(options, wanted)


def _assess(options: Options, wanted: Wanted | None) -> tuple[engine.Assessment, list[str]]:
    state = engine.State(options.settings)
    backfill = open_backfill(options, retry_forever=False)
    snapshot = result_of(_read_once(_one_shot_source(options, state)))
    assessment, notes = _with_history(options, state, snapshot, backfill, wanted)
    if not wanted:
        return engine.with_packing(assessment), notes
    while wanted and backfill and backfill.progress == 1 and (wider := _widened(wanted, assessment)) != wanted:
        log.info("its raise shares a quota or the nodes with others, so their history is read too")
        wanted, backfill = wider, open_backfill(options, retry_forever=False)
        assessment, notes = _with_history(options, engine.State(options.settings), snapshot, backfill, wanted)
    return assessment, notes


def _widened(wanted: Wanted, assessment: engine.Assessment) -> Wanted | None:
    """To all whose history bears on its advice. None is the whole cluster."""
    rivals = rivals_of(wanted.covers, assessment.advice, assessment.snapshot, assessment.settings.packing.headroom)
    return {"none": wanted, "namespace": Wanted(wanted.namespace), "cluster": None}[rivals]


def _with_history(
    options: Options, state: engine.State, snapshot: Snapshot, backfill: CheckedBackfill | None, wanted: Wanted | None
) -> tuple[engine.Assessment, list[str]]:
    _read_state(options, state, snapshot)
    notes = []
    if backfill:
        try:
            timed = engine.keep_time(state, snapshot)
            with _cache(options, timed) as cache:
                backfill.cache, backfill.wanted = cache, wanted
                result_of(_fill(backfill, state, timed))
        except Exception as error:  # of any kind: a store that nobody named must not cost the user their report
            if not options.prometheus or options.prometheus.url != AUTO:
                raise
            reason = error if isinstance(error, FitgaugeError) else f"{error!r}. {WHAT_TO_PASS}"
            notes.append(f"No history from Prometheus: {reason}.")
            log.warning(notes[-1])
            state = engine.State(options.settings)  # the part that was read may lack a peak
            _read_state(options, state, snapshot)
        else:
            snapshot = backfill.added_to(snapshot)
            notes += backfill.notes
    snapshot, failures = _supplement_once(options, backfill, snapshot)
    notes += failures
    assessment = engine.step(state, snapshot)
    if state.clock.held:
        log.warning("this run's time does not fit the state folder's, whose history is read as saved")
    return assessment, notes


@contextlib.contextmanager
def _cache(options: Options, snapshot: Snapshot) -> Iterator[BlockCache | None]:
    if options.no_cache or not (store := options.prometheus):
        yield None
        return
    groups = options.settings.workloads.group_by_labels
    asked = store.url, store.username, store.headers, options.prometheus_selector, groups
    with contextlib.closing(CacheFile(repr((__version__, FORMAT, cluster_uid(snapshot), asked)))) as file:
        cache = BlockCache(file, snapshot, has_groups=bool(groups))
        yield None if cache.is_later_than(snapshot.time) else cache


def _supplement_once(options: Options, backfill: Backfill | None, snapshot: Snapshot) -> tuple[Snapshot, list[str]]:
    """And a sentence for each failure."""
    if not (supplement := open_supplement(options, backfill)):
        return snapshot, []

    async def read() -> Snapshot:
        try:
            return await supplement.added_to(snapshot)
        finally:
            await supplement.close()

    return result_of(read()), [f"{problem}: {error}." for problem, error in supplement.failures.items()]


def _read_state(options: Options, state: engine.State, snapshot: Snapshot) -> None:
    if options.state_dir:
        read_state(options.state_dir, state, demo=snapshot.demo, cluster=snapshot)


def _one_shot_source(options: Options, state: engine.State) -> Source:
    try:
        return open_source(options, state, retry_forever=False)
    except NoClusterError:
        if not options.state_dir:
            raise
    log.info("no cluster is configured, so this is the cluster as the exporter last saved it")
    return FixedSource(read_last_snapshot(options.state_dir).within(options.namespaces))


async def _read_once(source: Source) -> Snapshot:
    try:
        await source.start()
        await source.synced()
        return await source.snapshot()
    finally:
        await source.close()


async def _fill(backfill: Backfill, state: engine.State, snapshot: Snapshot) -> None:
    async for block in backfill.blocks(snapshot):
        engine.learn(state, block, snapshot.time)
