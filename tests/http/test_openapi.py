"""openapi.yaml is valid, its examples follow it, and http.md explains all of it."""

import pytest
from openapi_spec_validator import OpenAPIV31SpecValidator, validate

from bridgespec_spec import SPEC_DIR, call_faults, tool_schemas
from bridgespec_spec.openapi import document, problem_with

OPERATIONS = [
    operation for path in document()["paths"].values() for method, operation in path.items() if method != "parameters"
]


def test_a_standard_validator_accepts_it():
    validate(document(), base_uri=(SPEC_DIR / "openapi.yaml").as_uri(), cls=OpenAPIV31SpecValidator)


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation["operationId"])
def test_examples_follow_their_schemas(operation):
    name = operation["operationId"]
    holders = [operation.get("requestBody", {}), *operation["responses"].values()]
    for media in (media for holder in holders for media in holder.get("content", {}).values()):
        component = media["schema"].get("$ref", "Call").rpartition("/")[2]
        for example in [one["value"] for one in media.get("examples", {}).values()] or [media["example"]]:
            assert problem_with(component, example) is None
            assert name not in tool_schemas() or call_faults(name, example["arguments"]) == []


def test_links_lead_to_operations():
    links = [
        link for one in OPERATIONS for answer in one["responses"].values() for link in answer.get("links", {}).values()
    ]
    assert {link["operationId"] for link in links} == {one["operationId"] for one in OPERATIONS} - {"open_host"}


def test_the_page_names_every_command_and_report():
    page = (SPEC_DIR / "http.md").read_text(encoding="utf-8")
    kinds = [name for name in document()["components"]["schemas"] if name.islower()]
    assert [kind for kind in kinds if f"`{kind}`" not in page] == []
