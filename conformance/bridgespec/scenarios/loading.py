"""From fixture files to cases."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from bridgespec import yaml_files
from bridgespec.errors import InputError
from bridgespec.files import validated
from bridgespec.recording import Recording
from bridgespec.scenarios.case import Case
from bridgespec.scenarios.format import Scenario
from bridgespec.scenarios.replay import scenario_of
from bridgespec.scenarios.values import substituted
from bridgespec_spec import FIXTURES_DIR

SCENARIOS_DIR = FIXTURES_DIR / "scenarios"
_YAML = (".yaml", ".yml")
_REPLAYS = "replay"


def bundled_cases(wanted: Callable[[str], bool] = lambda topic: True) -> list[Case]:
    """A topic is the part of a case's id that its file gives. The files of unwanted topics are not read."""
    files = {path.relative_to(SCENARIOS_DIR).with_suffix("").as_posix(): path for path in _files(SCENARIOS_DIR)}
    cases = list(_bundled_replays()) if wanted(_REPLAYS) else []
    return cases + [case for topic, path in files.items() if wanted(topic) for case in _bundled_scenarios(path, topic)]


@cache
def _bundled_replays() -> list[Case]:
    folders = (FIXTURES_DIR / "recordings" / kind for kind in ("acceptance", "clean"))
    return [_replay(path, None) for folder in folders for path in _files(folder)]


@cache
def _bundled_scenarios(path: Path, topic: str) -> list[Case]:
    return list(_scenarios(path, topic, None))


def cases_in(paths: Sequence[Path]) -> list[Case]:
    cases: list[Case] = []
    for given in paths:
        files = _files(given) if given.is_dir() else [given]
        if not files:
            raise InputError(f"{given}: no scenario (.yaml) or recording (.jsonl) in this folder")
        for path in files:
            topic = (path.relative_to(given) if given.is_dir() else Path(path.name)).with_suffix("").as_posix()
            cases += _scenarios(path, topic, path) if path.suffix.lower() in _YAML else [_replay(path, path)]
    seen: dict[str, Case] = {}
    for case in cases:
        if (first := seen.setdefault(case.id, case)) is not case:
            raise InputError(f"{case.source}: the case id {case.id!r} is taken by {first.source}; give it another name")
    return cases


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in (*_YAML, ".jsonl"))


def _replay(path: Path, source: Path | None) -> Case:
    recording = Recording(path)
    return Case(f"{_REPLAYS}/{recording.name}", scenario_of(recording), None, source)


def _scenarios(path: Path, topic: str, source: Path | None) -> Iterator[Case]:
    documents = list(yaml_files.documents(path))
    if not documents:
        raise InputError(f"{path}: the file holds no scenario")
    for node, document in documents:
        locate = partial(yaml_files.locate, path, node)
        if not isinstance(document, dict):
            raise InputError(f"{locate(())}: a scenario is a mapping with title, rules and steps")
        rows = document.pop("each", {"": {}})
        if not (isinstance(rows, dict) and rows and all(isinstance(row, dict) for row in rows.values())):
            raise InputError(f"{locate(('each',))}: each: maps the name of each variation to its values")
        for row_name, row in rows.items():
            scenario = validated(Scenario, substituted(document, row) if row else document, locate)
            name = scenario.name or (
                "" if len(documents) == 1 else re.sub(r"\W+", "-", scenario.title.lower()).strip("-")
            )
            family = "/".join(filter(None, (topic, name)))
            yield from _under_each_parent(family, str(row_name), scenario, source)


def _under_each_parent(family: str, variation: str, scenario: Scenario, source: Path | None) -> Iterator[Case]:
    name = "/".join(filter(None, (family, variation)))
    first = Case(f"{name}/glm", scenario, "glm", source, family)
    # A process of its own, or a long wait, is too dear to pay twice unless the scenario asks for it.
    once = first.alone or scenario.slow or scenario.provides
    for parent in scenario.parents or (["glm"] if once else ["glm", "deepseek"]):
        yield first if parent == "glm" else Case(f"{name}/{parent}", scenario, "deepseek", source, family)
