"""The JSON report's schema, from its model."""

import json

from bridgespec.reporting.model import Report


def generate():
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **Report.model_json_schema(mode="serialization"),
    }
    return {"docs/report.schema.json": json.dumps(schema, indent=2) + "\n"}
