"""Values for tool calls: awkward ones that the schemas allow, and ones that break them."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from bridgespec.judge.checkers.wrapper import CLOSING
from bridgespec.judge.model import CHILD_TOOL, CONTROL_TOOL, PARENT_TOOL
from bridgespec.trace import Json
from bridgespec_spec import advertised_schema

#: In place of a value: the field is left out.
MISSING = "(missing)"
#: What goes before and after a plain text, by the name of the style.
STYLES: dict[str, tuple[Any, Any]] = {
    "chinese": ("请记住：", " 好的 😀"),
    "padded": ("  \n", " \t\n"),
    "lines": ('First line\r\n"quoted" \\ \u2028', "\n\nLast line"),
    "markup": (CLOSING + " <b>&amp; {0} %s ", " ]]>"),
    "long": ("", {"$repeat": [" and so on", 7_000]}),
}
_OTHER_TYPES: list[Any] = [None, True, 0, 1.5, "1", "true", [], {}]
_JSON_TYPES = {"string": str, "integer": int, "boolean": bool}
#: A value that its own tool would take, for each field that another tool must not.
_PLAUSIBLE = {"integer": 0, "boolean": False, "string": "stray"}


def styled(text: str, style: str | None) -> Any:
    if style is None:
        return text
    if style == "longest":
        return filled_to(text, longest("message"))
    before, after = STYLES[style]
    return before + text + after if isinstance(after, str) else {"$join": [before + text, after]}


def longest(field: str) -> int:
    return int(fields_of(CHILD_TOOL)[field]["maxLength"])


def filled_to(text: str, length: int) -> Json:
    """The filler is one code point and one UTF-16 unit, but three bytes."""
    return {"$join": [text, {"$repeat": ["字", length - len(text)]}]}


def fields_of(tool: str) -> dict[str, Json]:
    fields: dict[str, Json] = advertised_schema(tool)["properties"]
    return fields


@cache
def bad_values(tool: str, field: str) -> list[Any]:
    """For a field that the tool does not have, any value is bad."""
    if field in fields_of(tool):
        required = field in advertised_schema(tool)["required"]
        return [*_breaking(fields_of(tool)[field]), *[MISSING] * required]
    return stray_values(field)


def stray_values(field: str) -> list[Any]:
    return [None, _PLAUSIBLE[all_fields().get(field, {"type": "string"})["type"]], ""]


@cache
def all_fields() -> dict[str, Json]:
    return fields_of(CHILD_TOOL) | fields_of(CONTROL_TOOL) | fields_of(PARENT_TOOL)


def _breaking(field: Json) -> Iterator[Any]:
    yield from (value for value in _OTHER_TYPES if type(value) is not _JSON_TYPES[field["type"]])
    if field["type"] == "string":
        yield from ("", " \t\n", "\u3000")
    if "maxLength" in field:
        yield {"$repeat": ["x", field["maxLength"] + 1]}
    if "enum" in field:
        yield from ("other", field["enum"][0].upper(), f"{field['enum'][-1]} ")
    if "minimum" in field:
        yield field["minimum"] - 1
    if "maximum" in field:
        yield from (field["maximum"] + 1, 2**32)
