"""What the real kubectl writes."""

import pytest

from tests.builders import cli
from tests.lab.manifests import container, deployment
from tests.scrape import Scrape

pytestmark = pytest.mark.lab


def test_cluster_info_dumps(sandbox, tmp_path):
    node = sandbox.add_node(cpu=8, memory="16Gi")
    for namespace in (sandbox.namespace, sandbox.add_namespace()):
        sandbox.create(deployment("web", container(cpu="250m", memory="1Gi")), namespace)
        sandbox.wait_running(1, namespace=namespace)
    for output in ("json", "yaml"):
        for scope, expected in (("--all-namespaces", 0.5), ("--all-namespaces=false", None)):
            dump = ("cluster-info", "dump", scope, f"--output={output}")
            folder, stream = tmp_path / f"{output}{scope}", tmp_path / "stream"
            sandbox.kubectl(*dump, f"--output-directory={folder}")
            stream.write_text(sandbox.kubectl(*dump))
            for path in (folder, stream):
                result = cli("metrics", "--from", path)
                assert result.exit_code == 0, result.stderr
                metrics = Scrape(result.stdout)
                assert metrics.by("namespace", "workload_replicas")[sandbox.namespace] == 1
                assert metrics.by("node", "node_cpu_request_cores").get(node) == expected, (dump, path)
