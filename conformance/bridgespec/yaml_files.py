"""YAML as scenarios and baselines use it: JSON's values, bounded in size, and with the line of every value."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from bridgespec.errors import InputError
from bridgespec.files import Place, read_text
from bridgespec.text import clip

#: Aliases can make a small file stand for an enormous one, or for one without end.
_MOST_VALUES, _DEEPEST = 1_000_000, 64
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _JsonLikeLoader(_Loader):  # type: ignore[misc, valid-type]
    """Plain `No`, `on` and `2027-01-02` are text here, as they are in JSON, and a repeated key is an error."""

    yaml_implicit_resolvers = {
        first: [
            (tag, re.compile("^(?:true|false)$") if tag.endswith(":bool") else pattern)
            for tag, pattern in resolvers
            if not tag.endswith((":timestamp", ":value"))
        ]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    yaml_constructors = {
        tag: construct
        for tag, construct in yaml.SafeLoader.yaml_constructors.items()
        if not str(tag).endswith((":binary", ":timestamp", ":omap", ":pairs", ":set"))
    }

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except LookupError:
            raise yaml.MarkedYAMLError(problem="the value does not fit its tag", problem_mark=node.start_mark) from None

    def construct_mapping(self, node: yaml.Node, deep: bool = False) -> Any:
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        keys = [key.value for key, _ in pairs if isinstance(key, yaml.ScalarNode)]
        if len(set(keys)) < len(keys):
            repeated = Counter(keys).most_common(1)[0][0]
            raise yaml.MarkedYAMLError(problem=f"the key {repeated!r} is there twice", problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)


def documents(path: Path) -> Iterator[tuple[yaml.Node, Any]]:
    text = read_text(path)
    try:
        loader = _JsonLikeLoader(text)
        while loader.check_node():
            node = loader.get_node()
            _check_size(path, node)
            if (document := loader.construct_document(node)) is not None:
                yield node, document
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # Quoted, a tab or a no-break space shows for what it is.
        there = "".join(text.split("\n")[line - 1 : line])
        quoted = f", in {clip(there, 80)!r}" if there else ""
        raise InputError(f"{path}:{line}: not valid YAML: {error.problem}{quoted}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: not valid YAML: {error}") from None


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
        f"{path}:{root.start_mark.line + 1}: with its aliases it has over {_DEEPEST} levels or {_MOST_VALUES:,} values"
    )


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [value for _, value in node.value]
    return list(node.value) if isinstance(node, yaml.SequenceNode) else []


def locate(path: Path, node: yaml.Node, place: Place) -> str:
    for part in place:
        if isinstance(node, yaml.MappingNode):
            node = next((value for key, value in node.value if key.value == part), node)
        elif isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
            node = node.value[part]
    return f"{path}:{node.start_mark.line + 1}"
