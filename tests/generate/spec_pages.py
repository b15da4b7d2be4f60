"""The tables and the diagram in the contract's prose, and the tools as a model sees them."""

import json

import bridgespec_spec as spec
from bridgespec_spec.files import data
from bridgespec_spec.schemas import flatten
from tests.generate.markdown import code, table

TOOLS = [tool for tool, name in spec.tool_schemas().items() if name.startswith("core/")]


def generate():
    return {
        "spec/README.md#version": f"Version {spec.version()}.",
        "spec/README.md#limits": limits(),
        "spec/README.md#profiles": profiles(),
        **{f"spec/tools.md#{tool}": arguments(tool) for tool in TOOLS},
        "spec/tools.md#parent_result": result("core/parent_result"),
        "spec/tools.md#snapshot": result("core/snapshot"),
        "spec/protected-roles.md#roles": roles(),
        "spec/protected-roles.md#judgment": result("core/judgment"),
        "spec/reply-to.md#table": reply_table(),
        "spec/states.md#diagram": diagram(),
        "spec/states.md#table": states(),
        "spec/advertised.json": json.dumps([advertised(tool) for tool in TOOLS], indent=2) + "\n",
    }


def advertised(tool):
    description = spec.schema(spec.tool_schemas()[tool])["description"]
    return {"type": "function", "name": tool, "description": description, "inputSchema": spec.advertised_schema(tool)}


def limits():
    meanings = {
        "active_children": "Active children of one parent: its slots.",
        "engine_reply_seconds": "The longest that a bridge waits for the engine's reply.",
        "stop_seconds": "The longest that `stop` takes to return.",
        "turn_minutes": "A bridge may interrupt a turn that has run this long.",
    }
    rows = ((f"`{name}`", value, meanings[name]) for name, value in data("contract.yaml")["limits"].items())
    return table(["Limit", "Value", "Meaning"], rows)


def profiles():
    def row(profile):
        levels = [rule.level for rule in spec.rules().values() if rule.profile == profile]
        named = {"core": "`core`", "http": "[`http`](http.md), for every HTTP server"}
        name = named.get(profile, f"[`{profile}`](profiles/{profile}.md)")
        return name, levels.count("MUST"), levels.count("SHOULD"), levels.count("MAY")

    return table(["Profile", "MUST", "SHOULD", "MAY"], map(row, spec.profiles()))


def values(field):
    match field:
        case {"const": value}:
            return code([json.dumps(value)])
        case {"enum": choices}:
            return code(choices)
        case {"maxLength": longest}:
            return f"string, up to {longest:,}"
        case {"minimum": least, "maximum": most}:
            return f"integer, {least} to {most:,}"
        case {"minimum": least}:
            return f"integer, {least} or more"
        case {"type": list(types)}:
            return " or ".join(types)
    return field["type"]


def arguments(tool):
    flat = spec.advertised_schema(tool)
    codes = {name: error.code for error in spec.error_codes().values() for name in error.fields}

    def row(name, field):
        omitted = f"`{json.dumps(field['default'])}`" if "default" in field else "none"
        refusal = codes.get(f"{tool}.{name}", codes[f"{tool}.*"])
        need = "required" if name in flat["required"] else omitted
        return f"`{name}`", values(field), need, field["description"], f"`{refusal}`"

    rows = (row(*item) for item in flat["properties"].items())
    return table(["Field", "Values", "Default", "What the model is told", "Code if bad"], rows)


def result(name):
    flat = flatten(spec.schema(name), name)
    rows = (
        (f"`{key}`" + ("" if key in flat["required"] else " (optional)"), values(field), field.get("description", ""))
        for key, field in flat["properties"].items()
    )
    return table(["Field", "Values", "Meaning"], rows)


def roles():
    rows = ([f"`{cell}`" for cell in (name, *role)] for name, role in spec.protected_roles().items())
    return table(["`agent_type`", "`model`", "`reasoning_effort`", "`judgment_tier`"], rows)


def reply_table():
    words = {True: "yes", False: "no", None: "any", "open_question": "that question's id"}
    actions = {"create": "Creates a child", "send": "Sends a follow-up", "answer": "Answers the question"}

    def row(entry):
        facts = (entry["when"].get(fact) for fact in ("has_thread", "question_open", "reply_to"))
        outcome = actions.get(entry["action"]) or f"`{entry['code']}`"
        return *(words.get(fact, fact) for fact in facts), outcome, entry["rule"]

    return table(
        ["`thread_id` given", "Question open", "`reply_to`", "Outcome", "Rule"], map(row, data("reply-to.yaml"))
    )


def states():
    rows = data("states.yaml")["states"].items()
    cells = ((f"`{name}`", state["kind"].replace("_", " "), state["meaning"]) for name, state in rows)
    return table(["State", "Kind", "Meaning"], cells)


def diagram():
    source = data("states.yaml")
    lines = ["```mermaid", "stateDiagram-v2"]
    for kind in ("active", "ended"):
        members = [f"        {name}" for name, state in source["states"].items() if state["kind"] == kind]
        lines += [f"    state {kind} {{", *members, "    }"]
    for step in source["transitions"]:
        lines.append(f"    {'[*]' if step['from'] == 'new' else step['from']} --> {step['to']}: {step['cause']}")
    return "\n".join([*lines, "```"])
