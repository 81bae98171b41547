import base64
import json
import os

import pytest
import yaml

from fitgauge.errors import ConfigError
from fitgauge.kube.discovery import find_access


def kubeconfig(name="a", current=True, cluster=None, user=None):
    return {
        "current-context": name if current else "",
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}.invalid"} | (cluster or {})}],
        "users": [{"name": name, "user": {"token": f"secret-{name}"} if user is None else user}],
    }


def write(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
    return path


@pytest.mark.parametrize(("a_sets_it", "expected"), [(False, "b"), (True, "a")])
def test_the_first_file_that_sets_the_current_context_wins(tmp_path, monkeypatch, a_sets_it, expected):
    files = [
        write(tmp_path / "a", kubeconfig("a", a_sets_it)),
        tmp_path / "gone",
        write(tmp_path / "b", kubeconfig("b")),
    ]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(["", *map(str, files), str(write(tmp_path / "empty", ""))]))

    access = find_access()

    assert (access.cluster.server, access.user.token) == (f"https://{expected}.invalid", f"secret-{expected}")
    assert find_access(context="a").user.token == "secret-a"


def test_the_first_definition_wins_whole_and_its_paths_start_at_its_own_file(tmp_path, monkeypatch):
    user = {"tokenFile": "token", "exec": {"command": "./bin/login", "args": None, "env": None}}
    first = write(tmp_path / "one" / "config", {"users": [{"name": "a", "user": user}], "clusters": None})
    second = write(tmp_path / "two" / "config", kubeconfig(cluster={"certificate-authority": "ca.crt"}))
    monkeypatch.setenv("KUBECONFIG", f"{first}{os.pathsep}{second}")

    access = find_access()

    assert (access.user.token, access.user.token_file) == ("", str(tmp_path / "one" / "token"))
    assert access.user.exec.command == str(tmp_path / "one" / "bin" / "login")
    assert access.cluster.certificate_authority == str(tmp_path / "two" / "ca.crt")


def test_what_is_named_comes_before_the_service_account_and_that_before_the_home_folder(tmp_path, monkeypatch):
    write(tmp_path / ".kube" / "config", kubeconfig("home"))
    assert find_access().cluster.server == "https://home.invalid"

    write(tmp_path / "serviceaccount" / "token", "t")
    write(tmp_path / "serviceaccount" / "ca.crt", "c")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.9")
    assert find_access().cluster.server == "https://127.0.0.9:443"
    assert find_access(context="home").cluster.server == "https://home.invalid"

    monkeypatch.setenv("KUBECONFIG", str(write(tmp_path / "listed", kubeconfig("listed"))))
    assert find_access().cluster.server == "https://listed.invalid"
    assert find_access(write(tmp_path / "flag", kubeconfig("flag"))).cluster.server == "https://flag.invalid"


@pytest.mark.parametrize(
    "save",
    [
        lambda config: yaml.safe_dump(config).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda config: yaml.safe_dump(config).encode("utf-16"),
        lambda config: f"---\n{yaml.safe_dump(config)}---\n".encode(),
        lambda config: yaml.safe_dump(config).replace("'0123'", "0123").encode(),
        lambda config: json.dumps(config, indent="\t").encode("utf-8-sig"),
    ],
)
def test_files_as_people_save_them(tmp_path, save):
    wrapped = base64.encodebytes(b"c" * 100).decode()
    (tmp_path / "config").write_bytes(save(kubeconfig("0123", cluster={"certificate-authority-data": wrapped})))

    cluster = find_access(tmp_path / "config").cluster

    assert (cluster.server, cluster.certificate_authority_data) == ("https://0123.invalid", b"c" * 100)


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "context", "message"),
    [
        (kubeconfig("production"), "prodution", "no context named 'prodution' .did you mean 'production'"),
        (kubeconfig(current=False), None, "no current-context is set; pass --context .defined: a"),
        (kubeconfig() | {"users": []}, None, "no user named 'a'"),
        (kubeconfig(cluster={"server": ""}), None, "cluster 'a': `server` must be a URL"),
        (kubeconfig(user={"client-key-data": "secret!"}), None, "user 'a': Invalid base64.*client-key-data"),
        ("users:\n- user:\n    token: secret-a: b\n", None, "line 3: not valid YAML"),
        ("users:\n- user:\n    token: *secret-a\n", None, "line 3: not valid YAML: an alias has no anchor"),
        ("users:\n- user:\n    token: !secret-a\n", None, "line 3: not valid YAML: .* needs quotes"),
        ("- a\n", None, "expected a mapping"),
        pytest.param(ALIAS_BOMB, None, "aliases expand too far", id="aliases"),
        ("a: &a [*a]", None, "nested too deeply"),
        pytest.param("a: " + "[" * 200_000, None, "nested too deeply|nesting depth", id="nesting"),
    ],
)
def test_errors_name_the_file_and_the_cause_but_no_secret(tmp_path, content, context, message):
    path = write(tmp_path / "config", content)

    with pytest.raises(ConfigError, match=message) as caught:
        find_access(path, context)

    assert str(path) in str(caught.value)
    assert "secret" not in str(caught.value).replace(str(path), "")


def test_with_nothing_to_go_on_the_error_lists_the_ways(tmp_path):
    with pytest.raises(ConfigError, match=r"no kubeconfig at .*/\.kube/config.*--kubeconfig.*--from.*--demo"):
        find_access()
    with pytest.raises(ConfigError, match="missing: No such file"):
        find_access(tmp_path / "missing")


def test_a_repr_shows_no_credential(tmp_path):
    assert "secret-a" not in repr(find_access(write(tmp_path / "config", kubeconfig())))
