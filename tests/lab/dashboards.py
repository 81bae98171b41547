"""The dashboards, and a real Prometheus that scrapes the demo for them."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

from tests.lab.exporter import Exporter
from tests.lab.monitoring import Prometheus
from tests.lab.waiting import eventually

BOARDS = {
    path.stem: json.loads(path.read_text()) for path in (Path(__file__).parents[2] / "grafana/dashboards").iterdir()
}
# One demo, scraped as a lone exporter with no cluster label, and as two replicas in each of two clusters.
TARGETS = [{}, *({"cluster": cluster, "instance": name} for cluster in ("east", "west") for name in "ab")]
# In the cluster "namesakes", shop/catalog and the StatefulSet payments/ledger are named as payments/gateway is.
NAMESAKES = {
    "source_labels": ["cluster", "workload"],
    "regex": "namesakes;(catalog|ledger)",
    "target_label": "workload",
    "replacement": "gateway",
}


@contextmanager
def scraped_demo(folder):
    with Exporter(folder, "--demo", interval="1h") as still, Exporter(folder, "--demo") as moving:
        targets = [{"targets": [still.address], "labels": labels} for labels in (*TARGETS, {"cluster": "namesakes"})]
        targets.append({"targets": [moving.address], "labels": {"cluster": "moving"}})
        job = {"job_name": "fitgauge", "static_configs": targets, "metric_relabel_configs": [NAMESAKES]}
        with Prometheus(folder, config={"scrape_configs": [job]}) as server:
            eventually(lambda: server.value("count(count_over_time(fitgauge_build_info[1m]) > 3)") == len(targets))
            yield server


def filled(query, **variables):
    variables = {"__rate_interval": "1m"} | variables
    return re.sub(r"\$(\w+)", lambda match: variables.get(match[1], ".*"), query)
