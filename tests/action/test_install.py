import hashlib
import io
import json
import subprocess
import tarfile

import pytest

from action.conda import install
from action.install import PACKAGES
from tests.action.hosting import BRANCH, ROOT, hosting_fixture  # noqa: F401
from tests.gitops.servers import serving
from tests.lab.programs import may_fetch


@pytest.mark.long
def test_the_installed_programs_edit_the_example(hosting):
    if not may_fetch():
        pytest.skip("FITGAUGE_LAB_FETCH=1 runs it, which needs pip's index and conda-forge")
    examples = ROOT / "examples"
    hosting.commit({str(each.relative_to(examples)): each.read_text() for each in examples.glob("shop/**/*.yaml")})
    hosting.env.pop("PYTHONPATH", None)
    for name in ("fitgauge", "helm", "kustomize", "kubectl"):
        hosting.program(name, "exit 9")
    # The real gh must not be asked anything, so the stand-in takes its place between the steps.
    swap = 'for gh in "$RUNNER_TEMP"/*/bin/gh; do [ ! -L "$gh" ] || mv "$gh" "$gh.real"; done\n'
    hosting.program("python3", swap + (hosting.folder / "bin/python3").read_text())

    run = hosting.run("pull-request", install="true", path="shop", args="--demo")
    assert (run.code, run.writes) == (0, ["create"]), run.log
    assert "shop/catalog/production/fitgauge-resources.yaml" in hosting.git("diff", "--name-only", "main", BRANCH)
    [programs] = hosting.temp.glob("*/bin")
    env = hosting.env | {"GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "false", "HOME": str(hosting.folder)}
    for name, flag in (("helm", "version"), ("kustomize", "version"), ("gh.real", "--version")):
        version = PACKAGES[name.removesuffix(".real")].partition("==")[2]
        assert version in subprocess.check_output([programs / name, flag], env=env, text=True)
    assert not list(hosting.workspace.iterdir())


def package(content):
    about = {"name": "tool", "version": "1", "build": "0", "build_number": 0, "subdir": "noarch", "depends": []}
    files = {"info/index.json": json.dumps(about), "info/files": "bin/tool\n", "bin/tool": content}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:bz2") as archive:
        for name, text in files.items():
            (member := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return about | {"sha256": hashlib.sha256(packed.getvalue()).hexdigest()}, packed.getvalue()


@pytest.mark.parametrize("served", ["released", "replaced"])
async def test_a_package_is_installed_only_with_the_checksum_in_the_index(tmp_path, monkeypatch, served):
    monkeypatch.chdir(tmp_path)
    with serving(tmp_path / "channel") as server:
        (noarch := tmp_path / "channel/noarch").mkdir(parents=True)
        (noarch / "repodata.json").write_text(json.dumps({"packages": {"tool-1-0.tar.bz2": package("released")[0]}}))
        (noarch / "tool-1-0.tar.bz2").write_bytes(package(served)[1])
        if served == "released":
            await install(["tool ==1"], server.url)
        else:
            with pytest.raises(Exception, match="hash mismatch"):
                await install(["tool ==1"], server.url)
    assert (tmp_path / "conda/bin/tool").exists() == (served == "released")
