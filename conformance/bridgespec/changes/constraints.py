"""A JSON Schema as a flat set of constraints, so that how it is written does not count as a change."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from bridgespec_spec.schemas import locate

#: References can multiply a few lines into billions of constraints. The largest real schema takes a few hundred steps.
MAX_STEPS = 50_000
_PROSE = frozenset({"title", "description", "examples", "deprecated", "$comment", "$schema", "$id", "$defs"})
_UPPER = frozenset({"maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"})
_LOWER = frozenset({"minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"})
_BELOW = {"items": "[]", "additionalProperties": "(other keys)", "propertyNames": "(key names)"}
_FORBIDDEN, _DESCRIBED = "forbidden", "described"


class Place(NamedTuple):
    path: tuple[str, ...] = ()
    #: The conditions under which a constraint holds, in words.
    when: tuple[str, ...] = ()

    def below(self, step: str) -> "Place":
        return Place((*self.path, step), self.when)

    def given(self, condition: str) -> "Place":
        return Place(self.path, (*self.when, condition))

    def __str__(self) -> str:
        return (".".join(self.path) or "the value") + (f" ({'; '.join(self.when)})" if self.when else "")


#: By place and keyword: a bound, the set of allowed values, or True for a demand that is either there or not.
Constraints = dict[tuple[Place, str], Any]


class Difference(NamedTuple):
    #: `added` is a field that an open object did not describe before.
    direction: Literal["tightened", "loosened", "added", "changed"]
    text: str


def constraints_of(name: str, documents: Mapping[str, Any]) -> Constraints:
    return _Walk(documents).collect(documents[name], name, Place(), ())


class _Walk:
    def __init__(self, documents: Mapping[str, Any]) -> None:
        self._documents = documents
        self._steps = 0

    def collect(self, part: Any, name: str, place: Place, entered: tuple[str, ...]) -> Constraints:
        found: Constraints = {}
        for at, keyword, value in self._walk(part, name, place, entered):
            # Where two parts constrain one thing, the stricter holds.
            known = found.get((at, keyword), value)
            if isinstance(value, frozenset):
                value &= known
            elif keyword in _UPPER | _LOWER:
                value = min(value, known) if keyword in _UPPER else max(value, known)
            found[at, keyword] = value
        return found

    def _walk(self, part: Any, name: str, at: Place, entered: tuple[str, ...]) -> Iterator[tuple[Place, str, Any]]:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise ValueError(f"the schema has more than {MAX_STEPS:,} parts once its references are followed")
        if part is False:
            yield at, _FORBIDDEN, True
        for keyword, value in part.items() if isinstance(part, dict) else ():
            if keyword == "$ref":
                other, keys = locate(value, name)
                # A schema that refers to itself has been described by the time it does.
                if (target := f"{other}#{keys}") not in entered:
                    yield from self._walk(self._target(other, keys, value), other, at, (*entered, target))
            elif keyword == "allOf":
                for branch in value:
                    yield from self._walk(branch, name, at, entered)
            elif keyword == "properties":
                for field, inner in value.items():
                    yield at.below(field), _DESCRIBED, True
                    yield from self._walk(inner, name, at.below(field), entered)
            elif keyword in _BELOW:
                yield from self._walk(value, name, at.below(_BELOW[keyword]), entered)
            elif keyword == "if":
                test = self.collect(value, name, Place(at.path), entered)
                for case in _cases(test):
                    yield from self._walk(part.get("then"), name, at.given(f"if {_words(case)}"), entered)
                yield from self._walk(part.get("else"), name, at.given(f"unless {_words(test)}"), entered)
            elif keyword in ("anyOf", "oneOf"):
                yield at, keyword, frozenset(_words(self.collect(one, name, Place(), entered)) for one in value)
            elif keyword in ("not", "contains"):
                yield at, f"{keyword} [{_words(self.collect(value, name, Place(), entered))}]", True
            elif keyword not in _PROSE and keyword not in ("then", "else") and not keyword.startswith("x-"):
                yield from _plain(at, keyword, value)

    def _target(self, name: str, keys: list[str], reference: str) -> Any:
        try:
            part = self._documents[name]
            for key in keys:
                part = part[int(key) if isinstance(part, list) else key]
        except (LookupError, TypeError, ValueError):
            raise ValueError(f"the reference {reference} leads to nothing in this spec folder") from None
        return part


def _plain(at: Place, keyword: str, value: Any) -> Iterator[tuple[Place, str, Any]]:
    if keyword == "required":
        yield from ((at.below(field), keyword, True) for field in value)
    elif keyword == "dependentRequired":
        for given, fields in value.items():
            yield from _plain(at.given(f"if {at.below(given).path[-1]} is given"), "required", fields)
    elif keyword in ("const", "enum"):
        yield at, "values", frozenset(map(_json, value if keyword == "enum" else [value]))
    elif keyword == "type":
        types = frozenset([value] if isinstance(value, str) else value)
        yield at, keyword, types | {"integer"} if "number" in types else types
    elif keyword in _UPPER | _LOWER:
        yield at, keyword, value
    elif keyword == "default":
        yield at, keyword, _json(value)
    elif value is not False:
        # Patterns and the like cannot be ordered, so another value drops one demand and makes another.
        yield at, f"{keyword} {_json(value)}", True


def _json(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _cases(test: Constraints) -> list[Constraints]:
    """A test for one of several values, as one test for each, so that they can come and go singly."""
    key = next((key for key in test if key[1] == "values"), None)
    return [test] if key is None else [test | {key: frozenset([value])} for value in sorted(test[key])]


def _shown(value: Any) -> str:
    return " or ".join(sorted(value)) if isinstance(value, frozenset) else str(value)


def _words(constraints: Constraints) -> str:
    words = []
    for (place, keyword), value in constraints.items():
        subject = f"{place} " if place != Place() else ""
        if keyword == "required" and (place, "values") in constraints:
            continue
        if keyword == "values":
            optional = ", if given," if place.path and (place, "required") not in constraints else ""
            words.append(f"{subject.rstrip()}{optional} is {_shown(value)}".lstrip())
        elif keyword != _DESCRIBED:
            words.append(f"{subject}{keyword}" + ("" if value is True else f" {_shown(value)}"))
    return " and ".join(sorted(words)) or "anything"


def is_closed(constraints: Constraints, path: tuple[str, ...] = ()) -> bool:
    """Whether the object at `path` refuses keys that it does not describe."""
    return (Place((*path, _BELOW["additionalProperties"])), _FORBIDDEN) in constraints


def differences(old: Constraints, new: Constraints) -> Iterator[Difference]:
    before, after = ({place.path for place, keyword in side if keyword == _DESCRIBED} for side in (old, new))
    # A field that comes or goes is one change, whatever is said about its inside.
    moved = before ^ after
    for path in sorted(moved):
        if not any(path[:length] in moved for length in range(len(path))):
            if path in after:
                yield Difference("loosened" if is_closed(old, path[:-1]) else "added", f"{Place(path)} is a new field")
            else:
                yield Difference("tightened" if is_closed(new, path[:-1]) else "loosened", f"{Place(path)} is gone")
    for key in sorted(old.keys() | new.keys()):
        place, keyword = key
        owner = place.path[:-1] if keyword == "required" and key in new else place.path
        inside_moved = any(owner[: length + 1] in moved for length in range(len(owner)))
        if keyword != _DESCRIBED and not inside_moved and old.get(key) != new.get(key):
            yield from _compare(place, keyword, old.get(key), new.get(key))


def _compare(place: Place, keyword: str, old: Any, new: Any) -> Iterator[Difference]:
    if keyword == "default":
        yield Difference("changed", f"{place}: the default was {old or 'none'}, and is {new or 'none'}")
    elif old is None or new is None:
        value = new if old is None else old
        demand = keyword if value is True else f"{keyword} {_shown(value)}"
        if old is None:
            yield Difference("tightened", f"{place}: now {demand}")
        else:
            yield Difference("loosened", f"{place}: no longer {demand}")
    elif isinstance(old, frozenset):
        if old - new:
            yield Difference("tightened", f"{place}: may no longer be {_shown(old - new)}")
        if new - old:
            yield Difference("loosened", f"{place}: may now be {_shown(new - old)}")
    else:
        tighter = new < old if keyword in _UPPER else new > old
        yield Difference("tightened" if tighter else "loosened", f"{place}: {keyword} was {old}, and is {new}")
