"""The profile's tables, and the shape of its results."""

from typing import Any

from bridgespec_broker.port import Json
from bridgespec_spec.files import data

TABLES = data("profiles/controls.yaml")


def result(value: Any, lacking: str | None = None) -> Json:
    """`lacking` names what the engine did not give in full."""
    degradation = {"code": "temporarily-unavailable", "feature": lacking, "message": "The engine did not give it all."}
    return {"data": value, "degradations": [degradation] if lacking else []}
