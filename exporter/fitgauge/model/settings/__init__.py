"""The config file, as types."""

from fitgauge.model.settings.advice import AdviceSettings
from fitgauge.model.settings.classification import ClassificationSettings
from fitgauge.model.settings.findings import FindingSettings
from fitgauge.model.settings.naming import NodePoolSettings, SidecarSettings, TeamSettings, WorkloadSettings
from fitgauge.model.settings.operators import Operator
from fitgauge.model.settings.packing import PackingSettings
from fitgauge.model.settings.prices import PriceSettings
from fitgauge.model.settings.scale_down import ScaleDownSettings
from fitgauge.model.settings.section import Section


class Settings(Section, frozen=True):
    classification: ClassificationSettings = ClassificationSettings()
    scale_down: ScaleDownSettings = ScaleDownSettings()
    findings: FindingSettings = FindingSettings()
    workloads: WorkloadSettings = WorkloadSettings()
    sidecars: SidecarSettings = SidecarSettings()
    node_pools: NodePoolSettings = NodePoolSettings()
    advice: AdviceSettings = AdviceSettings()
    packing: PackingSettings = PackingSettings()
    prices: PriceSettings | None = None
    operators: tuple[Operator, ...] = ()  # beside the known ones; those for a kind replace ours
    teams: TeamSettings = TeamSettings()
