"""The JSON Schemas, and the facts that stand in them."""

import json
import posixpath
from functools import cache
from typing import Any, NamedTuple

from bridgespec_spec.files import SPEC_DIR

Schema = dict[str, Any]

# Model providers reject or mishandle references, conditionals and patterns; these keywords they all take.
_ADVERTISED = frozenset(
    {"type", "description", "enum", "default", "required", "additionalProperties"}
    | {"minLength", "maxLength", "minimum", "maximum", "minItems", "maxItems"}
)


class Role(NamedTuple):
    model: str
    effort: str
    tier: str


@cache
def schema_names() -> tuple[str, ...]:
    return tuple(sorted(f"{path.parent.name}/{path.stem}" for path in SPEC_DIR.glob("schemas/*/*.json")))


@cache
def schema(name: str) -> Schema:
    """A schema by a name such as "core/snapshot". It is shared, so do not change it."""
    document: Schema = json.loads((SPEC_DIR / "schemas" / f"{name}.json").read_bytes())
    return document


@cache
def schema_of(tool: str) -> str:
    """The name of the schema of a tool's arguments, which is the file named after the tool."""
    return {name.partition("/")[2]: name for name in schema_names()}[tool]


def locate(reference: str, name: str) -> tuple[str, list[str]]:
    """The schema that a `$ref` in schema `name` points into, and the keys that lead to the place."""
    file, _, pointer = reference.partition("#")
    if file:
        name = posixpath.normpath(posixpath.join(posixpath.dirname(name), file)).removesuffix(".json")
    return name, [key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:]]


def flatten(part: Schema, name: str) -> Schema:
    """`part` of schema `name` with every `$ref` merged in, down through its properties and items."""
    inherited: Schema = {}
    if "$ref" in part:
        other, keys = locate(part["$ref"], name)
        target = schema(other)
        for key in keys:
            target = target[key]
        inherited = flatten(target, other)
    flat = inherited | {keyword: value for keyword, value in part.items() if keyword != "$ref"}
    if "required" in part:
        flat["required"] = [*inherited.get("required", ()), *part["required"]]
    if "properties" in part:
        own = {field: flatten(value, name) for field, value in part["properties"].items()}
        flat["properties"] = inherited.get("properties", {}) | own
    if "items" in part:
        flat["items"] = flatten(part["items"], name)
    return flat


@cache
def arguments_schema(tool: str) -> Schema:
    name = schema_of(tool)
    return flatten(schema(name), name)


def _plain(part: Schema) -> Schema:
    plain = {keyword: value for keyword, value in part.items() if keyword in _ADVERTISED}
    if "const" in part:
        plain["enum"] = [part["const"]]
    if "properties" in part:
        plain["properties"] = {field: _plain(value) for field, value in part["properties"].items()}
    if "items" in part:
        plain["items"] = _plain(part["items"])
    return plain


@cache
def advertised_schema(tool: str) -> Schema:
    """The flat `inputSchema` to show a model. The tool's description is the strict schema's `description`."""
    return {keyword: value for keyword, value in _plain(arguments_schema(tool)).items() if keyword != "description"}


def default(tool: str, field: str) -> Any:
    """What an omitted field means; None if the schema gives no value for it."""
    return arguments_schema(tool)["properties"][field].get("default")


@cache
def protected_fields() -> tuple[str, ...]:
    return tuple(schema("core/defs")["$defs"]["protected_field"]["enum"])


def _by_role(conditionals: Schema, field: str) -> dict[str, str]:
    return {
        branch["if"]["properties"]["agent_type"]["const"]: branch["then"]["properties"][field]["const"]
        for branch in conditionals["allOf"]
        if "if" in branch
    }


@cache
def protected_roles() -> dict[str, Role]:
    """Each protected `agent_type`, with what it must be called with."""
    identity = schema("core/defs")["$defs"]["protected_identity"]
    efforts, tiers = _by_role(identity, "reasoning_effort"), _by_role(schema("core/judgment"), "judgment_tier")
    return {role: Role(model, efforts[role], tiers[role]) for role, model in _by_role(identity, "model").items()}
