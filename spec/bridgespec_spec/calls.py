"""What is wrong with a tool call's arguments, and the codes that a conforming bridge may refuse it with."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from bridgespec_spec.catalogue import ErrorCode, error_codes, reply_outcome
from bridgespec_spec.schemas import Schema, arguments_schema, protected_fields, protected_roles, schema_of
from bridgespec_spec.validation import errors, has_lone_surrogate, plainly_valid, readable

_REQUEST_INVALID = "OPENAI_CHILD_REQUEST_INVALID"
_ARGUMENTS_INVALID = "OPENAI_CHILD_PROTECTED_ARGUMENTS_INVALID"
_IDENTITY_INVALID = "OPENAI_CHILD_PROTECTED_IDENTITY_INVALID"
_CONTROL_INVALID = "OPENAI_CHILD_CONTROL_INVALID"
_NOT_OWNED = "OPENAI_CHILD_NOT_OWNED_BY_PARENT"
# Each core tool's code for a failure that has no code of its own.
_FALLBACK = {
    "openai_child": "OPENAI_CHILD_UNAVAILABLE",
    "openai_child_control": "OPENAI_CHILD_CONTROL_UNAVAILABLE",
    "openai_parent": "OPENAI_CHILD_CONTROL_UNAVAILABLE",
}
_NULL_MAY_MEAN_OMITTED = ("wait_ms", "timeout_ms", "after_version", "request_reply")
# Faults that no bridge may let through come first.
_PRECEDENCE = {"PROT-1": -1, "PROT-2": 1, "REPLY-3": 2, "CALL-11": 3, "CALL-12": 4}

# By the schema keyword that failed, and two of our own. Where a field fails several, the earliest speaks.
_COMPLAINTS = {
    "required": "is missing",
    "type": "has the wrong type",
    "maxLength": "is too long",
    "minLength": "is empty or too short",
    "pattern": "is blank or has the wrong form",
    "minimum": "is too small",
    "maximum": "is too large",
    "enum": "is not one of the choices",
    "not": "holds a forbidden character, such as NUL",
    "surrogate": "holds a lone surrogate, which is not Unicode text",
    "other": "breaks the schema",
}


class Fault(NamedTuple):
    #: The key at fault; empty for the arguments as a whole.
    field: str
    #: Every code that a conforming bridge may give, the best first.
    codes: tuple[str, ...]
    rule: str
    #: What is wrong and how to correct it. It repeats nothing of the request.
    message: str


@cache
def tool_schemas() -> dict[str, str]:
    """Each tool that `call_faults` can judge, in any profile, with the name of its arguments' schema."""
    fields = (name.rpartition(".") for code in error_codes().values() for name in code.fields)
    return {tool: schema_of(tool) for tool, _, field in fields if field == "*"}


def call_faults(tool: str, arguments: Any) -> list[Fault]:
    """Empty for a valid call. The first fault's first code is the best refusal."""
    if plainly_valid(schema_of(tool), arguments):
        return []
    if not isinstance(arguments, dict):
        code = _code_for(tool, "*")
        codes = _distinct(_REQUEST_INVALID, code.code) if tool in _FALLBACK else (code.code,)
        return [Fault("", codes, code.rule, f"The arguments must be a JSON object. {_fields_of(tool)}")]
    broken = _broken_fields(tool, arguments)
    role = arguments.get("agent_type")
    if tool == "openai_child" and isinstance(role, str) and role in protected_roles():
        faults = _protected_faults(role, arguments, broken)
    else:
        faults = _ordinary_faults(tool, arguments, broken)
    return sorted(faults, key=lambda fault: _PRECEDENCE.get(fault.rule, 0))


def _broken_fields(tool: str, arguments: dict[str, Any]) -> dict[str, str]:
    """Each known field that breaks the schema, in the schema's order, with its key in `_COMPLAINTS`."""
    known, seen = arguments_schema(tool)["properties"], readable(arguments)
    failed: dict[str, set[str]] = {}
    for error in errors(schema_of(tool), seen):
        keyword, path = error.kind.name, error.instance_path
        # These two are the protected identity and the target of `reply_to`, which have rules of their own.
        if tool == "openai_child" and (keyword == "const" or "dependentRequired" in error.schema_path):
            continue
        if path:
            failed.setdefault(str(path[0]), set()).add(keyword if len(path) == 1 else "other")
        elif keyword == "required":
            failed.setdefault(str(error.kind.as_dict()["property"]), set()).add(keyword)
        elif keyword != "additionalProperties" and "propertyNames" not in error.schema_path:
            failed.setdefault("", set()).add("other")
    fields = [*known, *failed]
    for field in fields if seen is not arguments else ():
        if has_lone_surrogate(arguments.get(field)):
            failed.setdefault(field, set()).add("surrogate")
    return {
        field: next(filter(failed[field].__contains__, _COMPLAINTS), "other") for field in fields if field in failed
    }


def _protected_faults(role: str, arguments: dict[str, Any], broken: dict[str, str]) -> Iterator[Fault]:
    five, judge = protected_fields(), protected_roles()[role]
    extra = [key for key in arguments if key not in five]
    for key in extra:
        message = f"A protected call takes exactly {', '.join(five)}. Remove every other key, even a null one."
        yield Fault(key, _distinct(_ARGUMENTS_INVALID, *_if_undecodable("openai_child", key)), "PROT-1", message)
    identity = {} if extra else {"model": judge.model, "reasoning_effort": judge.effort}
    for field in five:
        fault = _field_fault("openai_child", arguments, field, broken[field]) if field in broken else None
        wrong = field in identity and arguments.get(field) != identity[field]
        if fault:
            yield fault._replace(codes=(_ARGUMENTS_INVALID, *fault.codes, *([_IDENTITY_INVALID] if wrong else [])))
        if wrong and not (fault and fault.rule == "CALL-4"):
            yield Fault(field, (_IDENTITY_INVALID,), "PROT-2", f"For this role, {field} must be {identity[field]}.")


def _ordinary_faults(tool: str, arguments: dict[str, Any], broken: dict[str, str]) -> Iterator[Fault]:
    known, code = arguments_schema(tool), _code_for(tool, "*")
    if known.get("additionalProperties") is False and not arguments.keys() <= known["properties"].keys():
        message = f"A key is unknown; remove it. {_fields_of(tool)}"
        for key in arguments:
            if key not in known["properties"]:
                yield Fault(key, _distinct(code.code, *_if_undecodable(tool, key)), code.rule, message)
    for field, keyword in broken.items():
        fault = _field_fault(tool, arguments, field, keyword)
        if tool in _FALLBACK and field in _NULL_MAY_MEAN_OMITTED and arguments[field] is None:
            yield fault._replace(rule="CALL-12")
        elif tool == "openai_child_control" and _unused(arguments.get("action"), field):
            yield fault._replace(rule="CALL-11", codes=_distinct(*fault.codes, _CONTROL_INVALID))
        elif other_codes := _if_looked_up(tool, arguments, field, keyword):
            yield fault._replace(codes=_distinct(*fault.codes, *other_codes))
        else:
            yield fault
    if tool == "openai_child" and "reply_to" in arguments and "thread_id" not in arguments:
        row = reply_outcome(has_thread=False, question_open=False, reply_to="other")
        refusal = error_codes()[str(row.code)]
        yield Fault("reply_to", (refusal.code,), row.rule, f"reply_to needs thread_id. {refusal.correction}")


def _field_fault(tool: str, arguments: dict[str, Any], field: str, keyword: str) -> Fault:
    value = arguments.get(field, "")
    return _complaint(tool, field, keyword, value is None, _if_undecodable(tool, value))


@lru_cache(maxsize=1024)
def _complaint(tool: str, field: str, keyword: str, is_null: bool, other_codes: tuple[str, ...]) -> Fault:
    code, known = _code_for(tool, field), arguments_schema(tool)
    message = f"{field or 'The call'} {'is null' if is_null else _COMPLAINTS[keyword]}."
    if wanted := _wanted(known["properties"].get(field, {})):
        optional = keyword != "required" and field not in known.get("required", ())
        message += f" Give {wanted}{', or leave it out if the call does not need it' if optional else ''}."
    if tool in _FALLBACK and keyword in ("not", "surrogate"):
        return Fault(field, _distinct(code.code, _REQUEST_INVALID, _FALLBACK[tool]), "CALL-11", message)
    return Fault(field, _distinct(code.code, *other_codes), code.rule, message)


def _unused(action: object, field: str) -> bool:
    return action == "list" if field == "thread_id" else field != "action" and action != "wait"


def _if_undecodable(tool: str, text: object) -> tuple[str, ...]:
    """A bridge may fail to decode a lone surrogate before it learns what else is wrong."""
    return (_REQUEST_INVALID, _FALLBACK[tool]) if tool in _FALLBACK and has_lone_surrogate(text) else ()


def _if_looked_up(tool: str, arguments: dict[str, Any], field: str, keyword: str) -> tuple[str, ...]:
    """A bridge may look for the child first, and find none."""
    if tool == "openai_child_control" and "thread_id" not in arguments:
        if field == "thread_id" or (field, keyword) == ("action", "enum"):
            return _CONTROL_INVALID, _NOT_OWNED
    elif tool in _FALLBACK and (field, keyword) == ("thread_id", "maxLength"):
        # One length check may serve both kinds of id.
        longest = arguments_schema("openai_child")["properties"]["reply_to"]["maxLength"]
        return (_NOT_OWNED,) if len(arguments[field]) <= longest else ()
    return ()


def _wanted(field: Schema) -> str | None:
    if "enum" in field:
        return f"one of {', '.join(map(str, field['enum']))}"
    match field:
        case {"type": "string", "maxLength": longest}:
            return f"a string of at most {longest} characters"
        case {"type": "integer", "minimum": least, "maximum": most}:
            return f"an integer from {least} to {most}"
        case {"type": "integer", "minimum": least}:
            return f"an integer of {least} or more"
        case {"type": str(kind)}:
            return f"a JSON {kind}"
    return None


@cache
def _fields_of(tool: str) -> str:
    return f"{tool} takes {', '.join(arguments_schema(tool)['properties']) or 'no fields'}."


@cache
def _code_for(tool: str, field: str) -> ErrorCode:
    by_field = {name: code for code in error_codes().values() for name in code.fields}
    return by_field.get(f"{tool}.{field}") or by_field[f"{tool}.*"]


def _distinct(*codes: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(codes))
