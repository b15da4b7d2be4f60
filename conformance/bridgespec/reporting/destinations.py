"""Where reports go: checked before the run, so that no run is wasted and no input is overwritten."""

import os
import re
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

from bridgespec.errors import InputError

STDOUT = Path("-")
_REPORTS = ("json", "junit", "html")
_OUTPUTS = (*_REPORTS, "write_baseline", "save_traces")
#: Recordings, scenarios, baselines and targets. `run --json my.jsonl` is a slip, not a wish to lose the recording.
_INPUT_SUFFIXES = {".jsonl", ".yaml", ".yml", ".toml", ".zst", ".zstd"}
#: Leaves room for a folder and a suffix within the 255 bytes that file systems allow, even in Chinese.
_MAX_NAME = 70


def check_destinations(args: Namespace) -> None:
    inputs = [path.resolve() for path in _inputs(args)]
    taken: dict[Path, str] = {}
    for name in _OUTPUTS:
        path: Path | None = getattr(args, name)
        option = "--" + name.replace("_", "-")
        if path is None:
            continue
        try:
            obstacle = None if path == STDOUT and name in _REPORTS else _obstacle(name, path.resolve(), inputs)
        except OSError as error:
            obstacle = error.strerror
        if not obstacle and taken.setdefault(path.resolve(), option) != option:
            obstacle = f"{taken[path.resolve()]} writes there too"
        if obstacle:
            raise InputError(f"{option} {path}: {obstacle}")


def _inputs(args: Namespace) -> Iterator[Path]:
    """The files and folders that the command reads, a script in the target's command included."""
    given = vars(args)
    named = [*given.get("paths", ()), *given.get("fixtures", ()), given.get("target"), args.baseline]
    # Unlike Path's methods, these take a word that is too long to be a file's name.
    yield from filter(os.path.exists, filter(None, named))
    yield from map(Path, filter(os.path.isfile, given.get("command") or ()))


def _obstacle(name: str, path: Path, inputs: list[Path]) -> str | None:
    folder = name == "save_traces"
    if not path.exists():
        parent = next(parent for parent in path.parents if parent.exists()) if folder else path.parent
        if not parent.is_dir():
            return f"there is no folder {parent}"
        return None if os.access(parent, os.W_OK) else f"{parent} is not writable"
    if any(path.samefile(other) for other in inputs):
        return "this is also an input of the run"
    if path.is_dir() != folder:
        return "this is a file, not a folder" if folder else "this is a folder, not a file"
    if folder and any(old == other or other in old.parents for old in path.glob("*.jsonl") for other in inputs):
        return "this folder holds a recording that the run reads; choose another"
    if name in _REPORTS and path.suffix in _INPUT_SUFFIXES and path.stat().st_size:
        return f"a report does not overwrite a {path.suffix} file; the option takes the report's own name"
    return None if os.access(path, os.W_OK) else "not writable"


def trace_names(case_ids: Iterable[str]) -> Iterator[str]:
    """A file name for each id: no path in it, and distinct even where case is ignored."""
    taken: set[str] = set()
    for case_id in case_ids:
        stem = re.sub(r"[^\w-]+", "-", case_id.removesuffix(".jsonl")).strip("-")[-_MAX_NAME:].lstrip("-") or "case"
        if re.fullmatch(r"(?i)con|prn|aux|nul|(com|lpt)\d", stem):  # Devices, on Windows.
            stem = f"case-{stem}"
        name, copies = stem, 1
        while name.casefold() in taken:
            copies += 1
            name = f"{stem}.{copies}"
        taken.add(name.casefold())
        yield f"{name}.jsonl"
