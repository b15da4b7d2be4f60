"""Writes the files, and the regions of files, that are derived from others.

Each module here with a `generate()` is found by itself. That function returns a dict from a place to its text. A place
is a path from the project's root, for a whole file, or `PATH#NAME`, for the lines of a Markdown file between
`<!-- generated: NAME -->` and `<!-- /generated -->`.
"""

import pkgutil
import re
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_REGION = re.compile(r"(<!-- generated: (\S+) -->\n).*?(<!-- /generated -->)", re.DOTALL)


def kinds():
    return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]


def collect(names):
    places = {}
    for name in names:
        module = import_module(f"{__name__}.{name}")
        if hasattr(module, "generate"):
            places |= module.generate()
    return places


def _fill(text, path, name, content):
    region = next((found for found in _REGION.finditer(text) if found[2] == name), None)
    if region is None:
        raise SystemExit(f"{path} has no region <!-- generated: {name} --> ... <!-- /generated -->")
    return f"{text[: region.end(1)]}{content.strip()}\n{text[region.start(3) :]}"


def _read(path):
    return path.read_text(encoding="utf-8") if path.exists() else ""


def update(places, root=ROOT, *, write):
    """The paths that differ from what they are derived from; with `write`, they are put right."""
    wanted = {}
    for place, content in places.items():
        path, _, name = str(place).partition("#")
        wanted[path] = _fill(wanted.get(path) or _read(root / path), path, name, content) if name else content
    stale = [path for path, text in wanted.items() if _read(root / path) != text]
    for path in stale if write else ():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(wanted[path], encoding="utf-8", newline="\n")
    return stale
