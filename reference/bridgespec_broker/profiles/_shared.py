"""What the tools and desktop methods of several profiles need."""

from typing import Any

import bridgespec_spec as spec
from bridgespec_broker.errors import Refusal
from bridgespec_broker.port import Json


def known(**fields: Any) -> Json:
    """The fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


def check_params(schema: str, params: Json, code: str) -> None:
    if found := spec.problems(schema, params):
        raise Refusal(code, f"{found[0].path or 'params'}: {found[0].message}.")
