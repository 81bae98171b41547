"""Has helm evaluate Go templates as the ApplicationSet controller would.

Each text is a file of its own in a chart of ours, whose name starts with `_`. So helm only parses it, and it runs only
where we include it, with the parameters as its dot. Before that, its words are adapted to helm's settings.
"""

import base64
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from functools import partial

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.tools import run_tool

# No end is required, so that nothing backtracks.
_LITERAL = r""""(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|`[^`]*`?|/\*.*?(?:\*/|\Z)"""
_ACTION = re.compile(rf"\{{\{{(?:{_LITERAL}|(?!\}}\}}).)*", re.DOTALL)
_TOKEN = re.compile(
    rf"{_LITERAL}|(?P<root>\$\w*|(?<![\w)]))(?P<fields>(?:\.[^\W\d]\w*)+)|(?<![\w$.])(?:"
    r'index\s+(?P<texts>\$?\.metadata\.(?:labels|annotations))\s+(?P<key>"[\w./-]*")'
    r"|slugify\b(?:\s+(?P<length>[1-9][0-9]{0,3})\b(?:\s+(?P<smart>true|false)\b)?)?|(?P<word>[^\W\d]\w*))",
    re.DOTALL,
)
# What only helm has, what Argo CD removes, and what would be shared between our files.
_REFUSED = {
    *("include", "tpl", "lookup", "required", "toToml", "fromToml", "toYamlPretty", "mustToYaml", "fromJsonArray"),
    *("env", "expandenv", "getHostByName"),
    *("define", "block", "template"),
}
_RENAMED = {"normalize": 'include "normalize"', "fromJson": "mustFromJson"}  # helm's fromJson takes only mappings
_MISSING = re.compile(r'at <index \(pluck "(\w{1,100})".*out of range')
# In base64, since helm would drop a null from its values, and `<no value>` from its output.
_MAIN = """\
{{- define "normalize" }}{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}{{ end }}
texts:
{{- range $job := .Values.jobs | b64dec | mustFromJson }}
{{- range first $job }}
- "{{ include (printf "set/templates/_%s" .) (last $job) | b64enc }}"
{{- end }}
{{- end }}
"""
_SLUGIFY = """\
{{- define "slugify LENGTH SMART" }}
{{- $slug := include "normalize" . }}
{{- if not SMART }}{{ $slug = trunc LENGTH $slug }}{{ end }}
{{- $slug = regexReplaceAll "[-.]+" $slug "-" | trimAll "-" }}
{{- if gt (len $slug) LENGTH }}{{ $slug = regexReplaceAll "-[^-]*$" (trunc (int (add1 LENGTH)) $slug) "" }}{{ end }}
{{- trunc LENGTH $slug }}
{{- end }}
"""


def evaluate(checkout: Checkout, jobs: Sequence[tuple[Sequence[str], str]], missing_key: str) -> list[str]:
    """Each job is texts, and their parameters in JSON. Gives the results of all texts, in order, from one run."""
    names = {text: str(index) for index, text in enumerate(dict.fromkeys(text for texts, _ in jobs for text in texts))}
    rows = (f"[{json.dumps([names[text] for text in texts])},{parameters}]" for texts, parameters in jobs)
    encoded = base64.b64encode(f"[{','.join(rows)}]".encode()).decode()
    key = hashlib.sha256(ascii((list(names), missing_key, encoded)).encode()).digest()
    return checkout.once(("go templates", key), partial(_run, checkout, names, encoded, missing_key)) if names else []


def parameters_in(text: str) -> Iterator[list[str]]:
    """The keys that lead to each one that it looks up, until `range` or `with` gives the dot another meaning."""
    is_moved = False
    for action in _ACTION.findall(text):
        tokens = list(_TOKEN.finditer(action))
        for token in tokens:
            root, dot, fields = (token["texts"] or token[0]).partition(".")
            if dot and (root == "$" or not (root or is_moved)):
                yield fields.split(".")
        is_moved |= any(token["word"] in ("range", "with") for token in tokens)


def _run(checkout: Checkout, names: dict[str, str], jobs: str, missing_key: str) -> list[str]:
    chart, helpers = checkout.new_folder(), {_MAIN: None}
    (chart / "templates").mkdir()
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: set, version: 1.0.0}")
    adapt = partial(_TOKEN.sub, partial(_adapted, missing_key, helpers))
    for text, name in names.items():
        adapted = _ACTION.sub(lambda action: adapt(action[0]), text)
        (chart / "templates" / f"_{name}").write_bytes(adapted.encode(errors="replace"))
    (chart / "templates" / "main.yaml").write_text("".join(helpers))
    try:
        output = run_tool(checkout, "helm", ["template", "--values=-", "--", "set", chart], stdin=f'jobs: "{jobs}"')
    except CannotEditError as error:
        if missing := _MISSING.search(error.detail):
            raise CannotEditError(f"a parameter has no value, under missingkey=error: {missing[1]}") from None
        raise error.after("its Go template can't be evaluated: ") from None
    return [base64.b64decode(each).decode(errors="replace") for each in re.findall(r'(?m)^- "(.*)"$', output)]


def _adapted(missing_key: str, helpers: dict[str, None], token: re.Match[str]) -> str:
    """Adds what it needs to `helpers`."""
    if token["fields"]:
        return _lookup(token[0], missing_key)
    if token["texts"]:  # to the controller, these are maps of strings
        return f'default "" (index {_lookup(token["texts"], missing_key)} {token["key"]})'
    if token["word"] in _REFUSED:
        raise CannotEditError(f"its Go template uses `{token['word']}`, which fitgauge does not evaluate")
    if token["word"] or not token[0].startswith("slugify"):
        return _RENAMED.get(token[0], token[0])
    length, smart = token["length"] or "50", token["smart"] or "true"
    helpers[_SLUGIFY.replace("LENGTH", length).replace("SMART", smart)] = None
    return f'include "slugify {length} {smart}"'


def _lookup(chain: str, missing_key: str) -> str:
    """Helm always has missingkey=zero. Brackets turn its nil into no value, and an empty `pluck` has no first item."""
    result, *fields = chain.split(".")
    if missing_key == "zero" or (len(result) > 1 and fields[-1][0].isupper()):  # as in $version.Major
        return chain
    for field in fields:
        result = f'(index (pluck "{field}" {result or "."}) 0)' if missing_key == "error" else f"({result}.{field})"
    return result
