"""Checks a value against one of the contract's schemas."""

import re
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from bridgespec_spec.schemas import schema

if TYPE_CHECKING:
    from jsonschema_rs import Draft202012Validator, ValidationError

# The schemas refer to each other by relative path. Under this base, which names no host, they are read from spec/.
BASE = "bridgespec:///"
# Far below what the validator can copy into an error, and far above what any schema looks at.
_DEEPEST = 32
_MOST_PROBLEMS = 20
_LONGEST_MESSAGE = 200
_SCALARS = (int, bool, type(None), float)
_SURROGATE = "[\ud800-\udfff]"


class Problem(NamedTuple):
    #: Such as "children/0/state"; empty for the value as a whole.
    path: str
    message: str


@cache
def _validator(name: str) -> "Draft202012Validator":
    from jsonschema_rs import Draft202012Validator

    def retrieve(uri: str) -> Any:
        return schema(uri.removeprefix(BASE).removesuffix(".json"))

    return Draft202012Validator(schema(name), base_uri=f"{BASE}{name}.json", retriever=retrieve)


def has_lone_surrogate(value: object) -> bool:
    return isinstance(value, str) and not value.isascii() and re.search(_SURROGATE, value) is not None


def _is_plain(members: dict[str, Any]) -> bool:
    for key, value in members.items():
        if not (str(key).isascii() and (value.isascii() if type(value) is str else type(value) in _SCALARS)):
            return False
    return True


def readable(value: Any, depth: int = 0) -> Any:
    """The value as the validator can take it: it works on UTF-8, so U+FFFD stands in for each lone surrogate."""
    if isinstance(value, str):
        return value if value.isascii() else re.sub(_SURROGATE, "\ufffd", value)
    if depth > _DEEPEST:
        return None
    if isinstance(value, dict):
        if _is_plain(value):
            return value
        return {readable(key): readable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [readable(item, depth + 1) for item in value]
    return value


def plainly_valid(name: str, instance: Any) -> bool:
    """The fast path. False also where a lone surrogate keeps the validator from telling."""
    try:
        return _validator(name).is_valid(instance)
    except ValueError:
        return False


def errors(name: str, instance: Any) -> "list[ValidationError]":
    """`instance` must be `readable`."""
    return list(_validator(name).iter_errors(instance))


def _clipped(message: str) -> str:
    # The value comes first and the complaint last, so the middle goes.
    half = _LONGEST_MESSAGE // 2
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:half]}...{message[-half:]}"


def problems(name: str, instance: Any) -> list[Problem]:
    """Where `instance` breaks the schema `name`; empty if it follows it. A lone surrogate counts as one character."""
    if plainly_valid(name, instance):
        return []
    wrong = errors(name, readable(instance))
    found = (Problem("/".join(map(str, error.instance_path)), _clipped(error.message)) for error in wrong)
    return list(islice(dict.fromkeys(found), _MOST_PROBLEMS))
