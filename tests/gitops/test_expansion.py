"""ApplicationSets. What is expected follows from Argo CD's applicationset/ package, and from Go's text/template."""

import base64
import subprocess

import pytest
import yaml

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployers.argocd import go_templates
from fitgauge.gitops.deployers.argocd.expansion import expand
from fitgauge.gitops.globs import files_matching
from fitgauge.yamltext import at, load
from tests.gitops.releases import git_fixture  # noqa: F401

STRICT = ["missingkey=error"]


class Sets:
    def __init__(self, root):
        self.root, self.secrets, self.files_read, self.helm_runs = root, None, [], 0
        (root / ".git").mkdir(parents=True)
        self.checkout = Checkout(root)

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def read(self, path):
        self.files_read.append(str(path.relative_to(self.root)))
        return at(load(path.read_text()), (0,))

    def expand(self, template, *generators, **spec):
        spec |= {"generators": list(generators), "template": template}
        found = {"kind": "ApplicationSet", "metadata": {"name": "set", "namespace": "argocd"}, "spec": spec}
        return expand(self.checkout, found, self.read, lambda: self.secrets)

    def texts(self, text, *generators, **spec):
        made = self.expand({"metadata": {"name": "a"}, "spec": {"info": text}}, *generators, **spec)
        return [each["spec"]["info"] for each in made]

    def go(self, text, *generators, **spec):
        return self.texts(text, *generators, goTemplate=True, **spec)


@pytest.fixture(name="sets")
def sets_fixture(git, tmp_path, monkeypatch):
    sets, run_tool = Sets(tmp_path / "sets"), go_templates.run_tool

    def counted(*arguments, **options):
        sets.helm_runs += 1
        return run_tool(*arguments, **options)

    monkeypatch.setattr(go_templates, "run_tool", counted)
    return sets


def listed(*elements, **more):
    return {"list": {"elements": list(elements)} | more}


def in_git(key, *patterns, **more):
    return {"git": {key: [{"path": each.lstrip("!"), "exclude": each[0] == "!"} for each in patterns]} | more}


def matrix(*generators):
    return {"matrix": {"generators": list(generators)}}


def merge(keys, *generators):
    return {"merge": {"mergeKeys": keys, "generators": list(generators)}}


def cluster(name, server="https://far.example", **labels):
    fields = {"name": name, "server": server, "config": "token"}
    return {
        "metadata": {"name": "secret", "labels": {"argocd.argoproj.io/secret-type": "cluster"} | labels},
        "data": {key: base64.b64encode(value.encode()).decode() for key, value in fields.items()},
    }


def test_a_list_gives_whole_applications(sets):
    values = {"{{env}}": "{{ values.cpu }}", "chart": "{{ .Release.Name }}", "count": 2, "dropped": None}
    template = {
        "metadata": {"name": "web-{{env}}", "namespace": "other"},
        "spec": {"project": "p", "source": {"helm": {"valuesObject": values}}},
    }
    expected = {"prod": "1", "chart": "{{ .Release.Name }}", "count": 2}
    assert sets.expand(template, listed({"env": "prod", "values": {"cpu": "1"}, "fitgauge-mark-1": "mark"})) == [
        {
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Application",
            "metadata": {"name": "web-prod", "namespace": "argocd"},
            "spec": {"project": "p", "source": {"helm": {"valuesObject": expected}}},
        }
    ]


def test_directories(sets):
    sets.write(dict.fromkeys(("apps/My_App/a", "apps/b/deep/a", "apps/old/a", "apps/.hidden/a", "apps/file"), ""))
    (sets.root / "apps/link").symlink_to("b")
    generator = in_git("directories", "!apps/o[^x]d", "apps/**", values={"v": "{{path.basename}}!"})
    text = "{{path}} {{path[0]}} {{path.basenameNormalized}} {{values.v}}"
    assert sets.texts(text, generator) == ["apps/My_App apps my-app My_App!", "apps/b apps b b!"]
    generator = in_git("directories", "*/*/*", pathParamPrefix="p", values={"v": "{{.p.path.basename}}"})
    assert sets.go("{{.p.path.path}} {{index .p.path.segments 1}} {{.values.v}}", generator) == ["apps/b/deep b deep"]
    assert sets.helm_runs == 0


def test_files(sets):
    sets.write({"c/a/My.json": '{"k": {"n": 1000000, "l": [true, null]}}', "c/b/x.json": "[{k: {'n': 0.5}}, {}]"})
    sets.write({"c/old/x.json": "{}", "c/z/empty.json": ""})
    generator = in_git("files", "c/*.json", "!c/old/*")
    assert sets.texts("{{path}} {{path.filenameNormalized}} {{k.n}} {{k.l.0}} {{k.l.1}}", generator) == [
        "c/a my.json 1e+06 true <nil>",
        "c/b x.json 0.5 {{k.l.0}} {{k.l.1}}",
        "c/b x.json {{k.n}} {{k.l.0}} {{k.l.1}}",
        "c/z empty.json {{k.n}} {{k.l.0}} {{k.l.1}}",
    ]
    assert sets.files_read == ["c/a/My.json", "c/b/x.json", "c/z/empty.json"]
    assert sets.go("{{.path.filename}} {{.k.n}}", generator)[:3] == ["My.json 1e+06", "x.json 0.5", "x.json <no value>"]


def test_the_old_globbing_is_that_of_git(sets):
    sets.write(dict.fromkeys(("c.yaml", "a/c.yaml", "a/b/c.yaml", "ab/c.yaml", "a/.d/c.yaml", "a/[x].yaml"), ""))
    for command in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *command], cwd=sets.root, check=True)
    for pattern in (
        "*.yaml",
        "a/**/c.yaml",
        "**/c.yaml",
        "a",
        "a/",
        "./a/*",
        "a?c.yaml",
        "[^c]*",
        r"a/\[x*",
        ".",
        "a*b",
    ):
        listing = subprocess.check_output(["git", "ls-files", "--", pattern], cwd=sets.root, text=True)
        assert files_matching(sets.checkout, pattern, new_globbing=False) == listing.split(), pattern


def test_a_pattern_that_only_the_new_globbing_matches_selects_it(sets):
    sets.write(dict.fromkeys(("a/c.yaml", "a/x/c.yaml", "b/c.yaml", "d/c.yaml", "d/x/c.yaml"), ""))
    assert sets.texts("{{path}}", in_git("files", "{a,b}/**/c.yaml", "d/*.yaml")) == ["a", "a/x", "b", "d"]


def test_only_the_checkout_is_read(sets):
    sets.write({".git/c.yaml": "", "a/.git/c.yaml": "", "a/real": "", "../out/c.yaml": ""})
    for name, target in (("out.yaml", "../out/c.yaml"), ("git.yaml", ".git/c.yaml"), ("in.yaml", "a/real")):
        (sets.root / name).symlink_to(target)
    (sets.root / "folder").symlink_to("../out")
    assert sets.texts("{{path.filename}}", in_git("files", "*.yaml", "../out/*", "folder/*")) == ["in.yaml"]
    assert sets.files_read == ["a/real"]


def test_clusters(sets):
    sets.secrets = [cluster("West_1", env="prod"), cluster("east", env="test"), {"metadata": {"name": "other"}}]
    text = "{{nameNormalized}} {{metadata.labels.env}} {{values.v}}"
    assert sets.texts(text, {"clusters": {"values": {"v": "{{server}}"}}}) == [
        "west-1 prod https://far.example",
        "east test https://far.example",
        "in-cluster {{metadata.labels.env}} https://kubernetes.default.svc",
    ]
    selector = {"matchExpressions": [{"key": "env", "operator": "NotIn", "values": ["prod"]}]}
    text = '{{.name}} {{.metadata.labels.env}} [{{index .metadata.labels "none"}}]'
    assert sets.go(text, {"clusters": {"selector": selector}}) == ["east test []"]
    sets.secrets = [cluster("home", "https://kubernetes.default.svc"), cluster("east")]
    assert sets.go("{{range .clusters}}{{.name}},{{end}}", {"clusters": {"flatList": True}}) == ["east,home,"]


def test_a_clusters_credentials_are_no_parameter(sets):
    sets.secrets = [cluster("east") | {"stringData": {"config": "token", "project": "shop"}}]
    sets.secrets[0]["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": "token"}
    everything = sets.go("{{toJson .}}", {"clusters": {}})[0]
    assert '"project":"shop"' in everything and "token" not in everything


@pytest.mark.parametrize(
    ("secrets", "reason"),
    [
        ([], "this repository has none"),
        ([cluster("a"), cluster("b") | {"stringData": {"name": "ENC[AES256_GCM,data:x]"}}], "SOPS"),
        ([cluster("a") | {"data": {"name": "ENC[AES256_GCM,data:x]"}}], "SOPS"),
        ([cluster("a") | {"data": {"name": "a!"}}], "data.name of the cluster Secret secret is not base64"),
        ([cluster("a"), cluster("a", env="prod")], "two different Secrets"),
    ],
)
def test_clusters_that_are_not_known(sets, secrets, reason):
    sets.secrets = secrets
    with pytest.raises(CannotEditError, match=reason):
        sets.texts("", {"clusters": {}})


def test_the_second_of_a_matrix_uses_the_first(sets):
    sets.write({"prod/a/x": "", "prod/b/x": "", "test/a/x": ""})
    envs = listed({"env": "prod"}, {"env": "none"}, {"env": "test"})
    generator = matrix(envs, in_git("directories", "{{env}}/*", values={"v": "{{env}}-{{path.basename}}"}))
    assert sets.texts("{{values.v}}", generator) == ["prod-a", "prod-b", "test-a"]
    values = {"first": "{{ upper .env }}", "own": "{{ upper .path.basename }}"}
    generator = matrix(envs, in_git("directories", "{{ lower .env }}/*", values=values))
    assert sets.go("{{.values.first}}{{.values.own}}", generator, goTemplateOptions=STRICT) == [
        "PRODA",
        "PRODB",
        "TESTA",
    ]
    assert sets.helm_runs == 2


def test_the_first_of_a_matrix_wins_under_go_templates(sets):
    generator = matrix(listed({"m": {"a": "1", "b": ""}}), listed({"m": {"a": "2", "b": "2", "c": "2"}}))
    assert sets.go("{{.m.a}},{{.m.b}},{{.m.c}}", generator) == ["1,,2"]


def test_elements_from_a_file_keep_unknown_keys(sets):
    sets.write({"c.yaml": "apps: [{name: a, v: {cpu: 1, fitgauge-mark-1: mark}}, {name: b, v: {}}]"})
    generator = matrix(in_git("files", "c.yaml"), listed(elementsYaml="{{ .apps | toJson }}"))
    assert sets.go("{{.name}} {{toYaml .v}}", generator) == ["a cpu: 1\nfitgauge-mark-1: mark", "b {}"]


def test_merge_and_selectors(sets):
    base = listed({"k": "a", "m": {"x": 1, "z": 1}}, {"k": "b", "m": {"x": 1, "z": 1}}, {"k": "c"})
    generator = merge(["k"], base, listed({"k": "b", "m": {"x": 2}}, {"k": "d"}), listed({"k": "a", "m": {"z": 3}}))
    generator["selector"] = {"matchExpressions": [{"key": "m.x", "operator": "Exists"}]}
    assert sets.go("{{.k}}{{.m.x}}{{.m.z}}", generator) == ["a13", "b21"]
    inner = matrix(listed({"a": "1"}, {"a": "2"}), listed({"b": "{{x}}{{a}}"})) | {
        "selector": {"matchLabels": {"a": "2"}}
    }
    assert sets.texts("{{b}}", matrix(listed({"x": "p"}, {"x": "q"}), inner)) == ["p2", "q2"]


def test_a_generators_own_template(sets):
    source = {"path": "base", "repoURL": "r", "helm": {"valueFiles": ["a"], "valuesObject": {"a": 1}}}
    own = {"path": "{{k}}", "repoURL": "", "helm": {"valueFiles": ["b"], "valuesObject": {"b": 1}}}
    generator = listed({"k": "own"}, template={"metadata": {}, "spec": {"source": own}})
    made = sets.expand({"metadata": {"name": "{{k}}"}, "spec": {"source": source}}, generator, listed({"k": "b"}))
    assert [each["spec"]["source"] for each in made] == [own | {"path": "own", "repoURL": "r"}, source]


def test_a_template_patch(sets):
    spec = {"project": "p", "syncPolicy": {}, "source": {"path": "x", "helm": {"valueFiles": ["a"]}}}
    patch = """
    spec:
      project: other
      syncPolicy: null
      source:
        helm:
          valueFiles:
          {{- range .files }}
          - {{ . }}
          {{- end }}
    """
    template, generator = {"metadata": {"name": "a"}, "spec": spec}, listed({"files": ["b", "c"]})
    (made,) = sets.expand(template, generator, goTemplate=True, templatePatch=patch)
    assert made["spec"] == {"project": "p", "source": {"path": "x", "helm": {"valueFiles": ["b", "c"]}}}


def test_go_templates(sets):
    element = {"s": "Feat/My_long.branch-", "null": None, "m": {"a": [1, 2]}, "t": "{{ .s }}", "text": "é\n\"'<"}
    expected = {
        "{{ .none }} {{ .none.deep }} {{ .null }}": "<no value> <no value> <no value>",
        '{{ .none.deep | default "d" }} {{ hasKey . "null" }} {{ hasKey .none "a" }}': "d true false",
        "{{ .Values }} {{ $.Files }} {{ .Release.Name }}": "<no value> <no value> <no value>",
        "{{ range $i, $v := .m.a }}{{ $i }}={{ $v }}{{ len $.m.a }} {{ end }}": "0=12 1=22 ",
        "{{ normalize .s }} {{ .s | normalize | upper }}": "feat-my-long.branch FEAT-MY-LONG.BRANCH",
        "{{ slugify .s }} {{ .s | slugify 10 }} {{ slugify 10 false .s }}": "feat-my-long-branch feat-my feat-my-lo",
        "{{ slugify 3 .s }} {{ slugify 7 .s }} {{ slugify 8 false .s }}": "fea feat-my feat-my",
        '{{ (fromYaml "a: b").a }} {{ fromYamlArray "[c]" }} {{ fromJson "[1]" }} {{ .m }}': "b [c] [1] map[a:[1 2]]",
        '{{ "}} .s env" }} {{- /* tpl " */ -}} .s normalize {{ `.s` }} {{ 1.5 }}': "}} .s env.s normalize .s 1.5",
        '{{ $v := semver "1.2.3" }}{{ $v.Minor }} {{ $v.Compare $v }}': "2 0",
        "{{ print .t .text }}": "{{ .s }}é\n\"'<",
    }
    assert sets.go(list(expected), listed(element)) == [list(expected.values())]


def test_numbers_are_printed_as_helm_prints_them(sets):
    numbers = [0, 7, -3, 100000, 999999, 1000000, 1234567, 2**60, 0.5, 0.0001, 0.00001234, 1.5e300, True]
    generator = listed(*({"v": each} for each in numbers))
    without_helm = sets.go("{{ .v }}", generator)
    assert sets.helm_runs == 0
    assert without_helm == sets.go("{{ print .v }}", generator)


def test_missing_keys_can_be_errors(sets):
    generator = listed({"m": {"empty": "", "null": None}})
    text = '{{ .m.empty }}{{ .m.null | default "d" }}{{ dig "none" "e" .m }}{{ with .m }}{{ .empty }}{{ end }}'
    assert sets.go(text, generator, goTemplateOptions=STRICT) == ["de"]
    with pytest.raises(CannotEditError, match=r"missingkey=error: none$"):
        sets.go('{{ .m.none | default "d" }}', generator, goTemplateOptions=STRICT)


def test_helm_runs_once_for_all_applications_and_repeats(sets):
    generator = listed(*({"v": f"a{index}"} for index in range(300)))
    for _ in range(2):
        assert sets.go("{{ upper .v }}", generator) == [f"A{index}" for index in range(300)]
    assert sets.helm_runs == 1


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{{ env "HOME" }}', "uses `env`"),
        ('{{ getHostByName "localhost" }}', "uses `getHostByName`"),
        ('{{ tpl "" . }}', "uses `tpl`"),
        ('{{ define "normalize" }}{{ end }}', "uses `define`"),
        ("{{ end }}{{ .Files }}{{ if 1 }}", "can't be evaluated"),
        ('{{ fail "words of theirs" }}', "can't be evaluated: helm failed$"),
        ("{{ .a", "can't be evaluated"),
    ],
)
def test_go_templates_that_are_refused(sets, text, reason):
    with pytest.raises(CannotEditError, match=reason):
        sets.go(text, listed({"a": "b"}))


@pytest.mark.parametrize(
    ("spec", "what"),
    [
        ("destination: {namespace: '%s'}", "namespace"),
        ("source: {path: 'apps/%s'}", "path"),
        ("sources: [{}, {helm: {valueFiles: [a, '%s']}}]", "value file"),
    ],
)
@pytest.mark.parametrize(("tag", "is_go"), [("{{a}}{{ m.env }}", False), ("{{.a}}{{ .m.env }}", True)])
def test_a_parameter_without_a_value_is_named(sets, spec, what, tag, is_go):
    template = {"metadata": {"name": "a"}, "spec": yaml.safe_load(spec % tag)}
    with pytest.raises(CannotEditError, match=rf"Application's {what} has no value: m\.env$"):
        sets.expand(template, listed({"a": "b"}), goTemplate=is_go)


def many(key, count):
    return listed(*({key: str(index)} for index in range(count)))


@pytest.mark.parametrize(
    ("generator", "reason"),
    [
        *(({kind: {}}, f"its {kind} generator asks") for kind in ("scmProvider", "pullRequest", "plugin")),
        (matrix(many("a", 1), {"clusterDecisionResource": {}}), "its clusterDecisionResource generator asks"),
        ({"lists": {}}, "of no kind"),
        ("list", "of no kind"),
        (listed(), "its generators yield nothing"),
        (listed("a"), "elements.0 must be a mapping"),
        (listed({"count": 1}), "count in an element of its list must be text"),
        (listed(elementsYaml="a: b"), "must be a list of mappings"),
        (in_git("directories", "apps/*"), r"pattern apps/\* matches nothing here"),
        (in_git("files", "{a,b}" * 30), "limit of 100 alternatives"),
        (matrix(many("a", 1)), "exactly two"),
        (matrix(many("a", 1), many("a", 2)), "give the parameter a different values"),
        (matrix(many("a", 1), matrix(many("b", 1), matrix(many("c", 1), many("d", 1)))), "nested deeper"),
        (merge([], many("a", 1), many("a", 1)), "must have mergeKeys"),
        (merge(["b"], many("a", 2), many("a", 1)), "same values of the mergeKeys twice"),
        (many("a", 5001), "limit of 5,000 Applications"),
        (matrix(many("a", 5000), many("b", 5000)), "limit of 5,000 Applications"),
        (matrix(listed({"a": "x" * 100_000}), listed({"b": "{{a}}" * 1000})), "limit of 64 MiB"),
    ],
)
def test_generators_that_are_refused(sets, generator, reason):
    with pytest.raises(CannotEditError, match=reason):
        sets.texts("", generator)


def test_the_limit_is_of_the_whole_set(sets):
    product = matrix(many("a", 50), many("b", 100))
    assert len(set(sets.texts("{{a}} {{b}}", product))) == 5000
    with pytest.raises(CannotEditError, match="limit of 5,000 Applications"):
        sets.texts("", product, many("a", 1))
