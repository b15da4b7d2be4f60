"""The tables on the page of the tasks profile."""

import bridgespec_spec as spec
from bridgespec_spec.files import data
from tests.generate.markdown import table

TABLES = data("profiles/tasks.yaml")
MEANINGS = {
    "tasks": "Tasks that one parent owns.",
    "queued_messages": "A bridge may refuse a message when this many wait for one task.",
    "page_length": "The texts of one page of history, together.",
    "brief_quote": "The opening that a brief must quote.",
}


def generate():
    limits = ((f"`{name}`", f"{value:,}", MEANINGS[name]) for name, value in TABLES["limits"].items())
    return {
        "spec/profiles/tasks.md#tools": table(
            ["Tool", "Required", "What the model is told"], map(row, TABLES["tools"])
        ),
        "spec/profiles/tasks.md#limits": table(["Limit", "Value", "Meaning"], limits),
    }


def row(name):
    schema = spec.schema(f"tasks/conductor_{name}")
    return f"`conductor_{name}`", ", ".join(f"`{field}`" for field in schema.get("required", ())), schema["description"]
