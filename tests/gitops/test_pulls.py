"""Charts, files and bases that a checkout names by URL, from real servers on loopback."""

import base64
import hashlib
import subprocess

import pytest
import yaml

from fitgauge.gitops.deployers.kustomize.remote import remote_base
from tests.gitops.releases import HARMFUL, WEB, chart, git_fixture  # noqa: F401
from tests.gitops.servers import in_registry, serving
from tests.gitops.test_argo_cd import application
from tests.lab.pki import Authority


@pytest.fixture
def plain(tmp_path):
    with serving(tmp_path / "served") as server:
        yield server


@pytest.fixture
def secure(tmp_path, monkeypatch):
    authority = Authority(tmp_path, "charts")
    for name in ("SSL_CERT_FILE", "GIT_SSL_CAINFO"):
        monkeypatch.setenv(name, str(authority.file))
    with serving(tmp_path / "served", authority.server_context("127.0.0.1")) as server:
        yield server


@pytest.fixture(autouse=True)
def _a_home_of_its_own(git, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)


def publish_base(git, files):
    git.write({f"../served/team/base.git/{name}": text for name, text in files.items()})
    for command in ("init -b main", "add .", "-c user.name=test -c user.email=test@example.com commit -m Base"):
        subprocess.run(
            ["git", "-C", git.root / "../served/team/base.git", *command.split()], check=True, capture_output=True
        )


def naming(way, url):
    """The files of a checkout that deploys `web` from that server."""
    pulled = {"name": "shop", "version": "1.0.0", "releaseName": "web", "repo": url}
    about = {"apiVersion": "v2", "name": "all", "version": "1.0.0"}
    about["dependencies"] = [{"name": "shop", "version": "1.0.0", "repository": url}]
    return {
        "application": {"web.yaml": application(repoURL=url, chart="shop", targetRevision="^1")},
        "dependency": {"web.yaml": application(path="all"), "all/Chart.yaml": about},
        "helmCharts": {"o/kustomization.yaml": {"helmCharts": [pulled]}},
        "file": {"o/kustomization.yaml": {"resources": [f"{url}/web.yaml"]}},
        "base": {"o/kustomization.yaml": {"resources": [f"{url}/team/base.git/web?ref=main"]}},
    }[way]


WAYS = pytest.mark.parametrize("way", ["application", "dependency", "helmCharts", "file", "base"])
BASE = {"web/kustomization.yaml": "resources: [web.yaml]", "web/web.yaml": WEB}


def publish(git, url):
    git.publish(url)
    git.write({"../served/web.yaml": WEB})
    publish_base(git, BASE)


@WAYS
def test_check_pulls_over_verified_tls(git, secure, way, monkeypatch):
    publish(git, secure.url)
    git.write(naming(way, secure.url))
    assert git.check() == 0, git.said
    for name in ("SSL_CERT_FILE", "GIT_SSL_CAINFO"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_SSL_NO_VERIFY", "1")
    assert (git.check(), "certificate" in git.said.lower()) == (1, True)


@WAYS
def test_check_pulls_without_tls_only_from_an_allowed_host(git, plain, way):
    publish(git, plain.url)
    git.write(naming(way, plain.url))
    assert (git.check("--allow-host=other.example"), plain.asked) == (1, [])
    assert "add --allow-host 127.0.0.1" in git.said
    assert git.check("--allow-host=127.0.0.1") == 0
    assert git.edit()


@pytest.mark.parametrize("way", ["application", "file", "base", "index"])
def test_neither_a_redirect_nor_an_index_leads_to_plain_http(git, secure, plain, way):
    publish(git, plain.url)
    paths = () if way == "index" else ("/index.yaml", "/web.yaml", "/team/base.git/info/refs")
    secure.redirects = {path: plain.url + path for path in paths}
    git.write(naming(way.replace("index", "application"), secure.url))
    assert (git.check(), bool(secure.asked), plain.asked) == (1, True, [])


def test_a_login_goes_to_its_own_server_alone(git, secure, plain):
    publish(git, secure.url)
    secure.redirects = {"/shop-1.0.0.tgz": f"{plain.url}/shop-1.0.0.tgz"}
    git.write(naming("application", secure.url.replace("//", "//user:p%40ss@")))
    assert git.check("--allow-host", plain.address) == 0
    login = f"Basic {base64.b64encode(b'user:p@ss').decode()}"
    assert secure.asked == [("/index.yaml", login), ("/shop-1.0.0.tgz", login)]
    assert plain.asked == [("/shop-1.0.0.tgz", None)]


@pytest.mark.parametrize("is_its_own", [False, True])
def test_gits_header_goes_only_to_the_host_that_it_was_set_for(git, secure, tmp_path, is_its_own):
    publish_base(git, BASE)
    section = f'http "{secure.url}"' if is_its_own else "http"
    (tmp_path / ".gitconfig").write_text(f"[{section}]\nextraHeader = Authorization: Bearer a\n")
    git.write(naming("base", secure.url))
    assert git.check() == 0
    assert {login for path, login in secure.asked if "upload-pack" in path} == {"Bearer a" if is_its_own else None}


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"helmCharts": [{"name": "chart", "releaseName": "--post-renderer=a"}]}, "releaseName is not a plain name"),
        ({"resources": ["../../../git/o"]}, "a path leads out of"),
        ({"configMapGenerator": [{"name": "a", "files": ["../.git/config"]}]}, "a path leads out of"),
        ({"resources": ["http://127.0.0.1:1/web.yaml"]}, "not verified TLS"),
    ],
)
def test_a_remote_base_is_held_to_the_same_rules(git, secure, fields, reason):
    publish_base(git, {"web/kustomization.yaml": fields})
    git.write(naming("base", secure.url))
    assert (git.check(), "a remote base: " in git.said, reason in git.said) == (1, True, True)


def test_a_chart_from_a_registry(git, secure, plain, tmp_path):
    git.publish(secure.url)
    secure.registry = plain.registry = in_registry("shop", "1.0.0", (tmp_path / "served/shop-1.0.0.tgz").read_bytes())
    git.write({"web.yaml": application(repoURL=secure.address, chart="shop", targetRevision="1.0.0")})
    assert git.check() == 0, git.said
    git.write({"web.yaml": application(repoURL=plain.address, chart="shop", targetRevision="1.0.0")})
    assert (git.check(), plain.asked) == (1, [])
    assert git.check("--allow-host=127.0.0.1") == 0, git.said


def test_a_repository_that_the_user_added_to_helm(git, plain):
    git.publish(plain.url)
    subprocess.run(["helm", "repo", "add", "own", plain.url], check=True, capture_output=True)
    git.write({"prod.yaml": "{}"})
    flags = ["--chart=own/shop", "--release=web", "--release-namespace=shop"]
    assert (git.check(*flags, path="prod.yaml"), git.edit("prod.yaml", *flags)) == (1, {"prod.yaml"})


@pytest.mark.parametrize(
    ("wanted", "pulled"), [("", "2.0.0"), ("1.x", "1.10.0"), ("1.9.0", "1.9.0"), (">2.0.0-0", "3.0.0-rc")]
)
def test_a_range_gets_the_newest_version_in_it_once(git, plain, wanted, pulled):
    for version in ("1.9.0", "1.10.0", "2.0.0", "3.0.0-rc"):
        git.write({"chart/Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": version}})
        git.publish(plain.url)
    both = [application(name, repoURL=plain.url, chart="shop", targetRevision=wanted) for name in ("web", "other")]
    git.write({"web.yaml": yaml.safe_dump_all(both)})
    assert git.check("--allow-host=127.0.0.1") == 0
    assert [path for path, _ in plain.asked] == ["/index.yaml", f"/shop-{pulled}.tgz"]


@pytest.mark.parametrize(
    ("name", "url", "folder", "ref"),
    [
        ("github.com/team/base/a/b?ref=v1", "https://github.com/team/base", "a/b", "v1"),
        ("https://git.example/group/team/base//a?version=v1", "https://git.example/group/team/base", "a", "v1"),
        ("git::https://git.example/group/team/base.git/a", "https://git.example/group/team/base.git", "a", "HEAD"),
        ("https://git.example/team/project/_git/base/a", "https://git.example/team/project/_git/base", "a", "HEAD"),
        ("ssh://git@github.com/team/base", "git@github.com:team/base", "", "HEAD"),
        ("git@git.example:team/base.git/a?ref=a/b", "git@git.example:team/base.git", "a", "a/b"),
    ],
)
def test_a_remote_base_is_taken_apart_as_by_kustomize(name, url, folder, ref):
    assert remote_base(name)[:3] == (url, folder, ref)


@pytest.mark.parametrize("in_a_registry", [False, True])
def test_a_chart_is_pulled_once_however_it_is_named(git, secure, tmp_path, in_a_registry):
    git.publish(secure.url)
    archive = (tmp_path / "served/shop-1.0.0.tgz").read_bytes()
    secure.registry = in_registry("shop", "1.0.0", archive)
    url = f"oci://{secure.address}" if in_a_registry else secure.url
    other = {"repoURL": f"{url}/shop"} if in_a_registry else {"repoURL": f"{url}/", "chart": "shop"}
    git.write(naming("dependency", url))
    git.write({"a.yaml": application("a", repoURL=url, chart="shop", targetRevision="1.0.0")})
    git.write({"b.yaml": application("b", **other, targetRevision="1.0.0" if in_a_registry else "^1")})
    assert git.check() == 0, git.said
    assert sum(path.endswith((".tgz", hashlib.sha256(archive).hexdigest())) for path, _ in secure.asked) == 1
