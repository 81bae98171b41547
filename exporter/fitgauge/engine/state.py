"""All that is kept from one step to the next."""

import threading

from fitgauge.analysis.nodes.budgets import BudgetIndex
from fitgauge.analysis.nodes.classification import SmoothedUsage
from fitgauge.analysis.sizing.advice import Advice
from fitgauge.analysis.tables import Tables
from fitgauge.engine.watching import Watch
from fitgauge.history.checkpoint import Checkpoint
from fitgauge.history.clock import Clock
from fitgauge.history.live import Recorder
from fitgauge.history.statistics import Statistics
from fitgauge.history.tracking import ChangeTracker
from fitgauge.history.usage import UsageHistory
from fitgauge.model.settings import Settings
from fitgauge.model.workload import WorkloadContainer


class State:
    """For one thread at a time. Only this package changes it."""

    # Held while history changes, so that a report's thread can read a chart from it. On the class, so that a state
    # can still be copied.
    lock = threading.RLock()

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        # What a state file keeps.
        self.history = UsageHistory(settings.advice.max_containers)
        self.changes = ChangeTracker(settings.advice.max_containers)
        self.ledger = self.changes.ledger
        self.checkpoint: Checkpoint | None = None
        # What a restart may lose.
        self.clock = Clock()
        self.recorder = Recorder()
        self.watch = Watch()
        self.node_usage = SmoothedUsage()
        self.one_offs: set[WorkloadContainer] = set()
        # Caches.
        self.statistics = Statistics(self.history)
        self.tables: Tables | None = None  # this and the next: of the last step
        self.advice: Advice | None = None
        self.budgets = BudgetIndex()

    @property
    def has_seen_pods(self) -> bool:
        return bool(self.ledger.entries)
