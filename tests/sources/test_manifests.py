"""What people pass as manifests holds more than workloads."""

import json

import pytest
import yaml

from fitgauge.cli.descheduler_policy import with_policy
from fitgauge.errors import InputError
from fitgauge.model.settings import Settings
from fitgauge.sources.files.templates import read_templates
from tests.builders import cli, container, manifest
from tests.sources.test_dumps import bare, bundle, packed, written

SPEC = {"template": {"spec": {"containers": [container(cpu="500m")]}}}
WEB = manifest("apps/v1", "Deployment", "web", spec=SPEC)
TEXT = yaml.safe_dump(WEB)
OTHERS = [
    {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"generateName": "migrate-"}, "spec": SPEC},
    manifest("dynamodb.services.k8s.aws/v1alpha1", "Table", "orders"),
    manifest("example.com/v1", "Job", "export", spec={"template": "nightly"}),
    manifest("example.com/v1", "AllowList", "office", items=["10.0.0.0/8"]),
    {"replicas": 3},
    "a line of text",
]
FORMS = {
    "pulled": f"Pulled: example/chart:1.0\nDigest: sha256:0\n---\n{TEXT}",
    "dependencies": f"Saving 1 charts\nPulled: example/chart:1.0\nDeleting outdated charts\n---\n{TEXT}",
    "dry-run": f"NAME: web\nREVISION: 1\nHOOKS:\nMANIFEST:\n---\n{TEXT}\nNOTES:\n1. Run this: a: b\n\t{{",
    "json-documents": "\n---\n".join(map(json.dumps, [*OTHERS, WEB])),
    "others": yaml.safe_dump_all([WEB, *OTHERS]),
    "list": json.dumps({"kind": "List", "items": [*OTHERS, WEB]}),
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_other_documents_are_passed_over(tmp_path, text):
    (path := tmp_path / "git.yaml").write_text(text)
    [template] = read_templates([path])
    assert template.workload == ("shop", "Deployment", "web")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.replace("kind: Deployment\n", ""), "line 4: .*it has no kind"),
        (TEXT.replace("  name: web\n", ""), "line 4: .*name"),
        (TEXT.replace("500m", "lots"), "line 4: .*not a quantity"),
        ("kind: Deployment\n\tspec: {}", "line 5.*not valid YAML"),
    ],
    ids=["kind", "name", "quantity", "syntax"],
)
def test_a_broken_workload_is_not_passed_over(tmp_path, text, cause):
    (path := tmp_path / "git.yaml").write_text(f"Pulled: example/chart:1.0\nDigest: sha256:0\n---\n{text}")
    with pytest.raises(InputError, match=cause):
        read_templates([path])


def test_patches_take_their_templates_from_a_dump(tmp_path):
    more = {"cluster-resources/deployments/shop.json": bare([WEB]), "helm/values.yaml": "containers: a: b"}
    (path := tmp_path / "bundle.tgz").write_bytes(packed(written(tmp_path / "dump", bundle() | more)))
    assert ("shop", "Deployment", "web") in [each.workload for each in read_templates([path], is_dump=True)]
    assert cli("report", "--from", path, "--format", "patch").exit_code == 0


def test_a_descheduler_policy_inside_a_list(tmp_path):
    arguments = {"thresholds": {"cpu": 11}, "targetThresholds": {"cpu": 77}}
    profile = {"pluginConfig": [{"name": "LowNodeUtilization", "args": arguments}]}
    policy = yaml.safe_dump({"kind": "DeschedulerPolicy", "profiles": [profile]})
    items = [WEB, manifest("v1", "ConfigMap", "descheduler", data={"policy.yaml": policy})]
    (path := tmp_path / "all.yaml").write_text(yaml.safe_dump({"kind": "List", "items": items}))
    found = with_policy(Settings(), path, None).classification
    assert (found.thresholds, found.target_thresholds) == ({"cpu": 11}, {"cpu": 77})
