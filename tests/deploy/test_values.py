"""The chart's values: the schema for `config`, which follows the settings' own types, and the clouds."""

import re

import pytest
import yaml

from fitgauge.cli.config import load_settings, settings_from
from fitgauge.net.clouds import CLOUDS
from tests.deploy.chart import CHART, render, template


def commented_example():
    comment = re.search(r"(?m)^config: .*\n((?:#.*\n)+)", (CHART / "values.yaml").read_text())[1]
    return yaml.safe_load(re.sub(r"(?m)^#", "", comment))


@pytest.mark.parametrize(
    "config",
    [
        commented_example(),
        {"advice": {}},
        {
            "teams": {"labels": ["team", "example.com/owner"]},
            "prices": {"instanceTypes": {"m6i.2xlarge": 0.384, "p": 3}, "spotInstanceTypes": {"p": 1}, "gpuHour": 2.5},
            "packing": {
                "candidates": [
                    {"name": "r6i.xlarge", "cpu": "3920m", "memory": "32Gi", "pods": 58, "hour": 0.252},
                    {"name": "g", "cpu": 4, "memory": 2**34, "gpus": 1, "hour": 1, "labels": {"arch": "arm64"}},
                ]
            },
        },
        {"prices": {"cpuCoreHour": 0.03, "memoryGibHour": 0.00004}},
        {"advice": {"profile": "aggressive", "minHistory": "0", "maxContainers": 2_000_000}},
        {"advice": {"rules": [{"minCpu": 2, "maxCpu": 2.5, "minMemory": "1Gi", "match": {}}]}},
    ],
)
def test_a_good_config_reaches_the_daemon_unchanged(tmp_path, config):
    [text] = (
        each["data"]["config.yaml"] for each in render({"config": config})["ConfigMap"] if "config.yaml" in each["data"]
    )
    (path := tmp_path / "config.yaml").write_text(text)
    assert load_settings(path) == settings_from(config, "the test")


@pytest.mark.parametrize(
    ("advice", "named"),
    [
        ({"lowerLimit": True}, "lowerLimit"),
        ({"lowerLimits": 1}, "lowerLimits"),
        ({"rules": {"ignore": True}}, "rules"),
        ({"rules": [{"minCPU": "1"}]}, "minCPU"),
        ({"rules": [{"match": {"name": "web"}}]}, "name"),
        ({"rules": [{"match": {"selector": {"tier": "db"}}}]}, "selector"),
        ({"rules": [{"profile": "careful"}]}, "profile"),
        ({"rules": [{"ignore": ["web"]}]}, "ignore"),
    ],
)
def test_helm_refuses_a_bad_rule_by_name(advice, named):
    done = template({"config": {"advice": advice}}, check=False)
    assert done.returncode and "schema" in done.stderr and named in done.stderr


@pytest.mark.parametrize("cloud", CLOUDS)
def test_a_cloud_reaches_the_daemon_and_only_azure_labels_the_pod(cloud):
    [deployment] = render({"backfill": {"url": "https://store.example", "auth": cloud}})["Deployment"]
    pod = deployment["spec"]["template"]
    assert f"--prometheus.auth={cloud}" in pod["spec"]["containers"][0]["args"]
    assert pod["metadata"]["labels"].get("azure.workload.identity/use") == ("true" if cloud == "azure" else None)


@pytest.mark.parametrize("backfill", [{"url": "https://store.example", "auth": "amazon"}, {"auth": "aws"}])
def test_helm_refuses_an_unknown_cloud_and_one_without_a_url(backfill):
    done = template({"backfill": backfill}, check=False)
    assert done.returncode and "auth" in done.stderr


@pytest.mark.parametrize("cloud", CLOUDS)
def test_an_image_with_an_extra_has_the_versions_that_are_tested(cloud):
    def pins(name):
        return {line.split()[0] for line in (CHART.parents[2] / f"requirements/{name}.txt").read_text().splitlines()}

    assert pins("runtime") < pins(cloud) < pins("dev")
