"""Variables and patterns in a scenario's values."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from bridgespec.text import brief

_VARIABLE = re.compile(r"\$[a-z]\w*(\.\w+)?")
LONGEST_REPEAT = 64 * 2**20


def is_variable(value: object) -> bool:
    return isinstance(value, str) and value.startswith("$") and _VARIABLE.fullmatch(value) is not None


def filled(value: Any, lookup: Callable[[str], Any]) -> Any:
    """`value` with each `$name` looked up, and each `$literal`, `$join`, `$repeat` and `$code_point` worked out."""
    if isinstance(value, str):
        return lookup(value) if is_variable(value) else value
    if isinstance(value, list):
        return [filled(item, lookup) for item in value]
    if not isinstance(value, dict):
        return value
    match value:
        case {"$literal": literal}:
            return literal
        case {"$join": list(parts)}:
            return "".join(str(filled(part, lookup)) for part in parts)
        case {"$repeat": [str(text), int(times)]} if len(text) * times <= LONGEST_REPEAT:
            return text * times
        case {"$code_point": int(number)} if 0 <= number <= 0x10FFFF:
            return chr(number)
    return {key: filled(item, lookup) for key, item in value.items()}


def substituted(value: Any, given: Mapping[str, Any]) -> Any:
    """`value` with the names of one `each` row replaced, in keys too."""
    if isinstance(value, str):
        return given.get(value[1:], value) if value.startswith("$") else value
    if isinstance(value, list):
        return [substituted(item, given) for item in value]
    if isinstance(value, dict):
        return {str(substituted(key, given)): substituted(item, given) for key, item in value.items()}
    return value


def mismatch(
    pattern: Any, value: Any, bound: dict[str, Any], lookup: Callable[[str], Any], path: str = ""
) -> tuple[str, str] | None:
    """Where `value` departs from `pattern`, as expected and actual text. Variables that are new go into `bound`.

    An object may have more keys than its pattern; a list has exactly the pattern's items.
    """
    if is_variable(pattern) and "." not in pattern and pattern not in bound:
        bound[pattern] = value
        return None
    if isinstance(pattern, dict) and isinstance(value, dict) and not any(str(key).startswith("$") for key in pattern):
        pairs = [(f"{path}.{key}", item, value.get(key)) for key, item in pattern.items()]
    elif isinstance(pattern, list) and isinstance(value, list) and len(pattern) == len(value):
        pairs = [(f"{path}.{index}", *pair) for index, pair in enumerate(zip(pattern, value, strict=True))]
    else:
        wanted = filled(pattern, lambda name: bound[name] if name in bound else lookup(name) if "." in name else name)
        if wanted == value and isinstance(wanted, bool) == isinstance(value, bool):
            return None
        place = f"{path.removeprefix('.')}: " if path else ""
        return place + brief(wanted), place + brief(value)
    return next(filter(None, (mismatch(item, got, bound, lookup, place) for place, item, got in pairs)), None)
