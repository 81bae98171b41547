import math
import sys

import pytest
import structlog
from hypothesis import settings

from fitgauge.model import progress

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    if sys.platform != "linux":
        for item in items:
            if item.get_closest_marker("lab"):
                item.add_marker(pytest.mark.skip(reason="the lab needs Linux: its nodes have addresses all over 127/8"))


@pytest.fixture(autouse=True, scope="module")
def no_cache_but_the_modules_own(tmp_path_factory):
    """For commands that a fixture runs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def no_cluster_but_the_tests_own(monkeypatch, tmp_path, tmp_path_factory):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr(progress, "SECONDS_A_LINE", math.inf)  # or a slow machine would add lines to stderr
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    yield
    structlog.reset_defaults()
