"""The HTTP binding's description, for the server and the host alike."""

from functools import cache
from typing import Any

from jsonschema_rs import Draft202012Validator

from bridgespec_spec.files import data
from bridgespec_spec.schemas import schema
from bridgespec_spec.validation import BASE, readable

TOKEN_VARIABLE = "BRIDGESPEC_TOKEN"


def document() -> Any:
    return data("openapi.yaml")


def http_limit(name: str) -> int:
    return int(document()["x-limits"][name])


@cache
def _validator(component: str) -> Draft202012Validator:
    def retrieve(uri: str) -> Any:
        return schema(uri.removeprefix(f"{BASE}schemas/").removesuffix(".json"))

    root = {"$ref": f"#/components/schemas/{component}", "components": {"schemas": document()["components"]["schemas"]}}
    return Draft202012Validator(root, base_uri=f"{BASE}openapi.yaml", retriever=retrieve)


def problem_with(component: str, value: Any) -> str | None:
    """Where `value` first breaks the schema of this name in openapi.yaml, if it does."""
    validator = _validator(component)
    try:
        if validator.is_valid(value):
            return None
    except ValueError:  # a lone surrogate, which the copy below does without
        pass
    error = next(validator.iter_errors(readable(value)), None)
    if error is None:
        return None
    place = "/".join(map(str, error.instance_path))
    kind = error.instance.get("type") if isinstance(error.instance, dict) else None
    if error.kind.name == "oneOf" and kind != component and str(kind) in document()["components"]["schemas"]:
        # Commands and reports are named after their type, and that one schema's complaint says more.
        return f"{place} ({kind}): {problem_with(str(kind), error.instance) or 'it does not belong here'}".lstrip()
    return f"{place}: {error.message[-200:]}".removeprefix(": ")
