"""Whatever is put in whichever field, the commands end with an exit code, and write nothing that was not asked for."""

import random

import pytest

from fitgauge.yamltext import walk, with_value
from tests.gitops.releases import LIVE_VALUES, WEB, git_fixture  # noqa: F401
from tests.gitops.test_argo_cd import application
from tests.gitops.test_flux import FROM_MAP, release
from tests.gitops.test_shared import application_set, sync
from tests.gitops.test_untrusted import builtin, with_chart

PATCHES = [{"target": {"name": "web"}, "patch": "- {op: add, path: /metadata/labels, value: {}}"}]
HELM = {"valueFiles": ["../env/*.yaml"], "fileParameters": [{"name": "a", "path": "/env/a.yaml"}], "releaseName": "web"}
DEPENDENCY = {"name": "shop", "version": "1.0.0", "repository": "file://../chart", "alias": "a"}
GENERATORS = [
    {"list": {"elements": [{"a": "b"}]}},
    {"git": {"directories": [{"path": "e*"}], "files": [{"path": "a"}]}},
]
OVERLAY = {
    "resources": ["../base"],
    "patches": PATCHES,
    "transformers": ["labels.yaml"],
    "configMapGenerator": [{"name": "values", "files": ["values.yaml=../env/a.yaml"]}],
}
SAMPLES = [
    ("o/kustomization.yaml", OVERLAY),
    ("o/labels.yaml", builtin("PatchTransformer", **PATCHES[0])),
    ("c/kustomization.yaml", with_chart(valuesFile="../env/a.yaml", apiVersions=["a/v1"], version="1.0.0")),
    ("a.yaml", application(helm=HELM)),
    (
        "a.yaml",
        application(path="o", kustomize={"patches": PATCHES, "components": ["../x"]}, directory={"recurse": True}),
    ),
    ("a.yaml", sync("base", patches=PATCHES, targetNamespace="shop", postBuild={"substitute": {"a": "b"}})),
    ("a.yaml", release(valuesFrom=[FROM_MAP], postRenderers=[{"kustomize": {"patches": PATCHES}}])),
    ("a.yaml", application_set("{{path}}/{{a}}", {"matrix": {"generators": GENERATORS}}, helm=HELM)),
    ("all/Chart.yaml", {"apiVersion": "v2", "name": "all", "version": "1.0.0", "dependencies": [DEPENDENCY]}),
]
ODD = [
    None,
    "",
    1,
    True,
    [],
    {},
    [[]],
    [None],
    {"a": []},
    "/",
    "..",
    ".",
    "*",
    "\0",
    "loop",
    "a" * 300,
    "a/" * 3000,
    "[",
    "://",
]


@pytest.mark.parametrize("seed", [*range(20), *(pytest.param(each, marks=pytest.mark.long) for each in range(20, 400))])
def test_a_field_of_the_wrong_kind(git, seed):
    chance = random.Random(seed)
    name, found = SAMPLES[seed % len(SAMPLES)]
    path = chance.choice([path for path, value in walk(found) if not (value and isinstance(value, dict | list))])
    path = path[: chance.randint(max(1, len(path) - 2), len(path))]
    git.write({"base/web.yaml": WEB, "base/kustomization.yaml": "resources: [web.yaml]", "env/a.yaml": LIVE_VALUES})
    git.write(dict(SAMPLES[:2]) | {"all/Chart.yaml": SAMPLES[-1][1], "b.yaml": application("all", path="all")})
    git.write({name: with_value(found, path, chance.choice(ODD))})
    for folder in (".", "o", "c", "env"):
        git.link(f"{folder}/loop", "loop")
    before = git.files()
    assert git.check() in (0, 1, 3)
    assert (git.run("edit").exit_code in (0, 1), git.files()) == (True, before)
