"""The docs' commands that need a cluster."""

import pytest

from tests.doc_commands import ON_A_CLUSTER, ROOT, Reader
from tests.lab.installed import InstalledPod
from tests.lab.manifests import container, deployment, manifest
from tests.lab.pod_network import PodNetwork
from tests.lab.test_first_command import POD_ADDRESS, add_service, three_days_of

pytestmark = pytest.mark.lab


def with_the_operators_kinds(sandbox, reader):
    """The chart's pod runs as a process, whose address stands in for the forwarded port."""
    group, schema = "monitoring.coreos.com", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    for kind in ("ServiceMonitor", "PrometheusRule"):
        names = {"kind": kind, "plural": f"{kind.lower()}s"}
        spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [version]}
        name = f"{names['plural']}.{group}"
        sandbox.create(manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec))
        sandbox.kubectl("wait", "--for=condition=Established", f"crd/{name}")
    home = sandbox.add_namespace("fitgauge")  # the plain manifests' test has the bare name
    sandbox.defer(sandbox.kubectl, "delete", "clusterrole,clusterrolebinding", "-lapp.kubernetes.io/instance=fitgauge")

    def forward():
        [name] = sandbox.wait_running(1, namespace=home)
        pod = sandbox.get("Pod", name, home)
        reader.filled_in["localhost:10093"] = sandbox.start(InstalledPod(sandbox, pod)).address

    reader.filled_in |= {f"{word} fitgauge": f"{word} {home}" for word in ("namespace", "-n")}
    reader.filled_in["YOUR-REGISTRY"] = "registry.example"
    reader.stand_ins["kubectl -n fitgauge port-forward"] = forward


def with_a_prometheus(sandbox, reader):
    [name] = sandbox.wait_running(1)
    network, lab = sandbox.start(PodNetwork()), sandbox.lab
    prometheus = sandbox.prometheus(data_folder=three_days_of(sandbox.folder, sandbox.namespace, east=name))
    network.ports[f"{POD_ADDRESS}:9090"] = int(prometheus.url.rpartition(":")[2])
    lab.create_namespace("monitoring")
    sandbox.adopt_namespace("monitoring")
    add_service(sandbox, "monitoring")
    server = sandbox.start(lab.another_api_server(network.flag))
    reader.run(f"KUBECONFIG={lab.write_kubeconfig(server.url, token=lab.credentials.admin_token)}")


def with_usage(sandbox, reader):
    sandbox.wait_measured(1)


CLUSTERS = {
    "docs/install.md": with_the_operators_kinds,
    "docs/prometheus.md": with_a_prometheus,
    "docs/sources.md": with_usage,
}


@pytest.mark.parametrize("page", ON_A_CLUSTER)
def test_a_page_prints_what_it_shows(sandbox, lab, tmp_path, page):
    sandbox.add_node()
    sandbox.create(deployment("web", container(cpu="2", memory="2Gi")))
    reader = Reader(tmp_path, lab.kubeconfig)
    CLUSTERS[page](sandbox, reader)
    reader.follow((ROOT / page).read_text())


def test_a_command_that_is_not_run_has_its_flags_checked(lab, tmp_path):
    with pytest.raises(AssertionError, match="unknown flag: --adress"):
        Reader(tmp_path, lab.kubeconfig).follow("```sh\nkubectl -n fitgauge port-forward --adress=localhost x 1\n```")
