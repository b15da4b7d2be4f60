"""From fixture files to cases."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from bridgespec.errors import InputError
from bridgespec.files import Place, read_text, validated
from bridgespec.recording import Recording
from bridgespec.scenarios.case import Case
from bridgespec.scenarios.format import Scenario
from bridgespec.scenarios.replay import scenario_of
from bridgespec.scenarios.values import substituted
from bridgespec_spec import FIXTURES_DIR

SCENARIOS_DIR = FIXTURES_DIR / "scenarios"
_SUFFIXES = (".yaml", ".yml", ".jsonl")
#: Aliases can make a small file stand for an enormous one, or for one without end.
_MOST_VALUES, _DEEPEST = 1_000_000, 64
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _ScenarioLoader(_Loader):  # type: ignore[misc, valid-type]
    """Plain `No`, `on` and `2027-01-02` are text here, as they are in JSON, and a repeated key is an error."""

    yaml_implicit_resolvers = {
        first: [
            (tag, re.compile("^(?:true|false)$") if tag.endswith(":bool") else pattern)
            for tag, pattern in resolvers
            if not tag.endswith((":timestamp", ":value"))
        ]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if len(set(keys)) < len(keys):
            repeated = Counter(keys).most_common(1)[0][0]
            raise yaml.MarkedYAMLError(problem=f"the key {repeated!r} is there twice", problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)


def bundled_cases() -> list[Case]:
    recordings = [path for kind in ("acceptance", "clean") for path in _files(FIXTURES_DIR / "recordings" / kind)]
    cases = [_replay(path, None) for path in recordings]
    for path in _files(SCENARIOS_DIR):
        cases += _scenarios(path, path.relative_to(SCENARIOS_DIR).with_suffix("").as_posix(), None)
    return cases


def cases_in(paths: Sequence[Path]) -> list[Case]:
    cases: list[Case] = []
    for given in paths:
        files = _files(given) if given.is_dir() else [given]
        if not files:
            raise InputError(f"{given}: no scenario (.yaml) or recording (.jsonl) in this folder")
        for path in files:
            topic = (path.relative_to(given) if given.is_dir() else Path(path.name)).with_suffix("").as_posix()
            cases += _scenarios(path, topic, path) if path.suffix.lower() in _SUFFIXES[:2] else [_replay(path, path)]
    seen: dict[str, Case] = {}
    for case in cases:
        if (first := seen.setdefault(case.id, case)) is not case:
            raise InputError(f"{case.source}: the case id {case.id!r} is taken by {first.source}; give it another name")
    return cases


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in _SUFFIXES)


def _replay(path: Path, source: Path | None) -> Case:
    recording = Recording(path)
    return Case(f"replay/{recording.name}", scenario_of(recording), None, source)


def _scenarios(path: Path, topic: str, source: Path | None) -> Iterator[Case]:
    documents = list(_documents(path))
    if not documents:
        raise InputError(f"{path}: the file holds no scenario")
    for node, document in documents:
        locate = partial(_locate, path, node)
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
            yield from _under_each_parent("/".join(filter(None, (topic, name, str(row_name)))), scenario, source)


def _under_each_parent(name: str, scenario: Scenario, source: Path | None) -> Iterator[Case]:
    first = Case(f"{name}/glm", scenario, "glm", source)
    # A process of its own, or a long wait, is too dear to pay twice unless the scenario asks for it.
    once = first.alone or scenario.slow or scenario.provides
    for parent in scenario.parents or (["glm"] if once else ["glm", "deepseek"]):
        yield first if parent == "glm" else Case(f"{name}/{parent}", scenario, "deepseek", source)


def _documents(path: Path) -> Iterator[tuple[yaml.Node, Any]]:
    text = read_text(path)
    try:
        _check_depth(path, text)
        loader = _ScenarioLoader(text)
        while loader.check_node():
            node = loader.get_node()
            _check_size(path, node)
            if (document := loader.construct_document(node)) is not None:
                yield node, document
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}:{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: not valid YAML: {error}") from None


def _check_depth(path: Path, text: str) -> None:
    """The C parser builds nodes by recursion, and would overflow its stack."""
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _DEEPEST and event.start_mark:
            raise InputError(f"{path}:{event.start_mark.line + 1}: nested deeper than {_DEEPEST} levels")


def _check_size(path: Path, root: yaml.Node) -> None:
    count, level = 0, [root]
    for _ in range(_DEEPEST + 1):
        count += sum(len(node.value) for node in level if isinstance(node, yaml.CollectionNode))
        if count > _MOST_VALUES:
            break
        level = [child for node in level for child in _children(node)]
        if not level:
            return
    raise InputError(
        f"{path}:{root.start_mark.line + 1}: its aliases nest too deeply or make over {_MOST_VALUES:,} values"
    )


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [value for _, value in node.value]
    return list(node.value) if isinstance(node, yaml.SequenceNode) else []


def _locate(path: Path, node: yaml.Node, place: Place) -> str:
    for part in place:
        if isinstance(node, yaml.MappingNode):
            node = next((value for key, value in node.value if key.value == part), node)
        elif isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
            node = node.value[part]
    return f"{path}:{node.start_mark.line + 1}"
