"""The profile's tables, and the shapes of its results and errors."""

from typing import Any

from bridgespec_broker.port import Json
from bridgespec_broker.stdio.adapter import RpcError
from bridgespec_spec import error_codes
from bridgespec_spec.files import data

TABLES = data("profiles/controls.yaml")
_SERVER_ERROR = -32000


def refusal(code: str, cause: str = "") -> RpcError:
    entry = error_codes()[code]
    return RpcError(_SERVER_ERROR, f"{cause or entry.trigger} {entry.correction}", {"code": code})


def result(value: Any, lacking: str | None = None) -> Json:
    """`lacking` names what the engine did not give in full."""
    degradation = {"code": "temporarily-unavailable", "feature": lacking, "message": "The engine did not give it all."}
    return {"data": value, "degradations": [degradation] if lacking else []}
