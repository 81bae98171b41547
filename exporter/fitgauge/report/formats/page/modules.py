"""Joins the page's ES modules into one script, since a page that loads nothing else can't import them.

Each module becomes a function, so it keeps a scope of its own, and runs after those that it imports:

    import { show } from "./units.js";         modules.tiles = (() => {
    export const half = show(0.5, "share");    const { show } = modules.units;
                                               const half = show(0.5, "share");
                                               return { half };
                                               })();

Only these two forms and `export function` are understood, with one name to an export. Any other raises ValueError.
"""

import re
from collections.abc import Callable

_IMPORT = re.compile(r'^import \{([\w\s,]+)\} from "\./(\w+)\.js";', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:const|function) (\w+))", re.MULTILINE)
_OTHER_FORM = re.compile(r"^\s*(?:import|export)\b.*", re.MULTILINE)


def joined(entry: str, read: Callable[[str], str]) -> str:
    """`read` gives a module's text, by its name without `.js`."""
    pieces = ['"use strict";\nconst modules = {};\n']
    exports: dict[str, list[str]] = {}

    def add(*path: str) -> None:
        *importers, name = path
        if name in importers:
            raise ValueError(f"modules import in a circle: {' -> '.join(path)}")
        text = read(name)
        for names, other in _IMPORT.findall(text):
            if other not in exports:
                add(*path, other)
            if missing := set(re.findall(r"\w+", names)).difference(exports[other]):
                raise ValueError(f"{name}.js imports {', '.join(sorted(missing))}, which {other}.js does not export")
        exports[name] = _EXPORT.findall(text)
        body = _EXPORT.sub("", _IMPORT.sub(r"const {\1} = modules.\2;", text))
        if other_form := _OTHER_FORM.search(body):
            raise ValueError(f"{name}.js can't be joined: {other_form[0].strip()}")
        pieces.append(f"modules.{name} = (() => {{\n{body}return {{ {', '.join(exports[name])} }};\n}})();\n")

    add(entry)
    return "".join(pieces)
