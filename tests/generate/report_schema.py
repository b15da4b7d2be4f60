"""The JSON report's schema, from its model."""

import json

from pydantic import ConfigDict, TypeAdapter

from bridgespec.reporting.model import Report

_AS_WRITTEN = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)


def generate():
    # Only a type without a configuration of its own takes one, and hands it on to the classes within.
    parts = TypeAdapter(list[Report], config=_AS_WRITTEN).json_schema(mode="serialization")["$defs"]
    report = parts.pop("Report")
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", "$defs": parts, **report}
    return {"docs/report.schema.json": json.dumps(schema, indent=2) + "\n"}
