import json
from functools import cache

import pytest
from jsonschema import Draft202012Validator
from referencing import Registry
from referencing.jsonschema import DRAFT202012

import bridgespec_spec as spec

VECTORS = spec.FIXTURES_DIR / "vectors"
NAMES = sorted(f"{path.parent.name}/{path.stem}" for path in VECTORS.glob("*/*.json"))


def read(name):
    document = json.loads((VECTORS / f"{name}.json").read_bytes())
    assert document["format"] == 1
    return document


@cache
def second_opinion(name):
    resources = ((f"file:///{n}.json", DRAFT202012.create_resource(spec.schema(n))) for n in spec.schema_names())
    return Draft202012Validator({"$ref": f"file:///{name}.json"}, registry=Registry().with_resources(resources))


@pytest.mark.parametrize("name", spec.schema_names())
def test_each_schema_is_2020_12_and_has_vectors_of_both_kinds(name):
    schema = spec.schema(name)
    assert schema["$schema"] == "https://json-schema.org/draft/2020-12/schema"
    Draft202012Validator.check_schema(schema)
    if schema.keys() - {"$schema", "$comment", "$defs", "title", "description"}:
        assert read(name)["valid"] and read(name)["invalid"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("label", ["valid", "invalid"])
def test_both_validators_agree_with_every_label(name, label):
    for vector in read(name)[label]:
        verdicts = not spec.problems(name, vector["data"]), second_opinion(name).is_valid(vector["data"])
        assert verdicts == (label == "valid",) * 2, vector["description"]


@pytest.mark.parametrize(("tool", "name"), spec.tool_schemas().items())
def test_a_call_has_faults_exactly_when_it_breaks_the_schema(tool, name):
    for label in ("valid", "invalid"):
        for vector in read(name)[label]:
            assert bool(spec.call_faults(tool, vector["data"])) == (label == "invalid"), vector["description"]


@pytest.mark.parametrize(("tool", "name"), spec.tool_schemas().items())
def test_the_advertised_schema_is_flat_and_takes_every_valid_call(tool, name):
    flat = spec.advertised_schema(tool)
    assert not any(f'"{keyword}":' in json.dumps(flat) for keyword in ("$ref", "if", "allOf", "pattern", "not"))
    assert flat["properties"].keys() >= spec.schema(name).get("properties", {}).keys()
    for vector in read(name)["valid"]:
        Draft202012Validator(flat).validate(vector["data"])


@pytest.mark.parametrize("call", read("calls")["calls"], ids=lambda call: call["description"])
def test_a_faulty_call_gets_its_field_rule_and_codes(call):
    faults = spec.call_faults(call["tool"], json.loads(call["arguments"]))
    assert (faults[0].field, faults[0].rule) == (call["field"], call["rule"])
    assert list(dict.fromkeys(code for fault in faults for code in fault.codes)) == call["codes"]
