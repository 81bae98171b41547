import pytest

from fitgauge.report.build import build_report
from fitgauge.report.model import Filters
from tests.builders import GI, assess, container, node, pod, with_history


def test_a_nodes_advised_requests_and_blockers_take_in_all_its_pods_under_any_filter():
    web = [pod(name, [container(cpu=1)]) for name in "ab"]
    bare = [pod(f"bare-{name}", [container(cpu="300m")], owner=None, node=name) for name in ("n1", "n2")]
    assessment = assess(node(cpu="16"), node("n2"), *web, *bare, state=with_history(0.2, GI))
    report = build_report(assessment, Filters(workloads=("web",)))
    [advised] = (row["cpu_recommended_cores"] for row in report.table("workloads").records())
    first, second = report.table("nodes").records()
    assert first["cpu_request_cores"] == 2.3
    assert first["cpu_recommended_cores"] == pytest.approx(2 * advised + 0.3)
    assert second["cpu_recommended_cores"] is None  # none of its pods has advice
    assert first["kept_by"] == second["kept_by"] == "NotReplicated"
    assert not report.table("blockers").rows
