"""The page's modules: how they are joined, and their lint."""

import shutil
import subprocess
from pathlib import Path

import pytest

from fitgauge.report.formats.page.modules import joined
from tests.lab.programs import program

ROOT = Path(__file__).parents[2]
SCRIPTS = ROOT / "exporter/fitgauge/report/formats/page/script"


def test_each_module_runs_once_after_its_imports_and_in_its_own_scope(page):
    texts = {
        "main": 'import { a } from "./a.js";\nimport {\nb\n} from "./b.js";\nexport const all = [a, b(), typeof own];',
        "a": 'import { ran } from "./log.js";\nconst own = 1;\nran.push("a");\nexport const a = own;\n',
        "b": 'import { ran } from "./log.js";\nconst own = 2;\nran.push("b");\nexport function b() { return own; }\n',
        "log": "export const ran = [];\n",
    }
    page.add_script_tag(content=joined("main", texts.__getitem__))
    assert page.evaluate("[modules.main.all, modules.log.ran]") == [[1, 2, "undefined"], ["a", "b"]]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ('import { b } from "./main.js";\nexport const a = 1;', "in a circle: main -> other -> main"),
        ("const a = 1;", "main.js imports a, which other.js does not export"),
        ("export const b = 1, a = 2;", "main.js imports a, which other.js does not export"),
        ("export let a = 1;", "other.js can't be joined: export let a"),
        ("export default 1;", "other.js can't be joined: export default"),
        ('import * as all from "./main.js";', r"other.js can't be joined: import \* as all"),
    ],
)
def test_what_would_not_run_as_a_module_does_is_refused(other, message):
    texts = {"main": 'import { a } from "./other.js";\nexport const b = a;\n', "other": other}
    with pytest.raises(ValueError, match=message):
        joined("main", texts.__getitem__)


def test_every_module_is_in_the_page():
    read = []
    joined("main", lambda name: read.append(name) or (SCRIPTS / f"{name}.js").read_text())
    assert sorted(read) == sorted(path.stem for path in SCRIPTS.iterdir())


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ('import { a } from "./other.js";\nexport const b = a;', None),
        ("export const b = a;", "noUndeclaredVariables"),
        ("const b = 1;\nexport const c = 2;", "noUnusedVariables"),
        ('import { a } from "./other.js";', "noUnusedImports"),
        ('import { z } from "./other.js";\nexport const b = z;', "noUnresolvedImports"),
    ],
)
def test_the_lint_finds(tmp_path, text, rule):
    shutil.copy(ROOT / "biome.json", tmp_path)
    (folder := tmp_path / SCRIPTS.relative_to(ROOT)).mkdir(parents=True)
    (folder / "other.js").write_text("export const a = 1;\n")
    (folder / "main.js").write_text(text)
    done = subprocess.run([program("biome"), "lint"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, rule and rule in done.stderr) == ((1, True) if rule else (0, None)), done.stderr
