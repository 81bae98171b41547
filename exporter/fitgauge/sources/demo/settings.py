"""The demo's teams, prices and node shapes. The prices are made up."""

from msgspec.structs import replace

from fitgauge.model.settings import Settings
from fitgauge.model.settings.naming import TeamSettings
from fitgauge.model.settings.packing import Candidate
from fitgauge.model.settings.prices import PriceSettings

_PRICES = PriceSettings(
    instance_types={"standard-2": 0.1, "standard-8": 0.4, "standard-16": 0.8, "gpu-8": 1.9},
    spot_instance_types={"standard-16": 0.28},
)
_CANDIDATES = (
    Candidate("standard-8", "8", "32Gi", 0.4),
    Candidate("highmem-4", "4", "32Gi", 0.26),
    Candidate("highcpu-8", "8", "16Gi", 0.33),
)


def with_demo_defaults(settings: Settings) -> Settings:
    """What the config file sets stays."""
    return replace(
        settings,
        teams=settings.teams if settings.teams.labels else TeamSettings(("team",)),
        prices=settings.prices or _PRICES,
        packing=replace(settings.packing, candidates=settings.packing.candidates or _CANDIDATES),
    )
