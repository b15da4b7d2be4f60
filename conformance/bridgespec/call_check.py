"""Judges one tool call, given as JSON, by its arguments alone."""

from pathlib import Path
from typing import Any

from bridgespec.errors import InputError
from bridgespec.results import CaseResult, Finding
from bridgespec.text import brief
from bridgespec.trace import parse_json
from bridgespec_spec import Fault, call_faults, error_codes, protected_roles, tool_schemas

#: Several times the longest valid call with every character escaped.
MAX_BYTES = 32 * 2**20
#: A call with thousands of unknown keys is no better understood from thousands of findings.
MAX_FINDINGS = 50


def check_call(path: Path) -> CaseResult:
    tool, arguments = _read(path)
    faults = call_faults(tool, arguments)
    case = CaseResult(id=path.name, title=f"a call of {tool}", exercised=_exercised(tool, arguments))
    case.exercised.update(fault.rule for fault in faults)
    case.rules = sorted(case.exercised)
    case.findings = [_finding(path, fault, arguments) for fault in faults[:MAX_FINDINGS]]
    if len(faults) > MAX_FINDINGS:
        case.notes.append(f"{len(faults) - MAX_FINDINGS:,} more faults are not shown.")
    if not faults:
        case.notes.append("The arguments are valid. A bridge may still refuse the call for its state or its policy.")
    elif all(fault.rule == "CALL-12" for fault in faults):
        case.notes.append(f"A bridge may read the null as omitted, or else returns {faults[0].codes[0]}.")
    else:
        case.notes.append(f"A bridge returns {faults[0].codes[0]}.")
    return case


def _exercised(tool: str, arguments: Any) -> set[str]:
    rules = {code.rule for code in error_codes().values() if f"{tool}.*" in code.fields}
    if tool == "openai_child" and isinstance(arguments, dict):
        if arguments.get("agent_type") in tuple(protected_roles()):
            rules.add("PROT-1")
            # An extra key hides the identity.
            if not any(fault.rule == "PROT-1" for fault in call_faults(tool, arguments)):
                rules.add("PROT-2")
        elif "reply_to" in arguments:
            rules.add("REPLY-3")
    return rules


def _finding(path: Path, fault: Fault, arguments: Any) -> Finding:
    if not isinstance(arguments, dict):
        actual = f"the arguments are {brief(arguments)}"
    elif fault.field in arguments:
        actual = f"{brief(fault.field)} is {brief(arguments[fault.field])}"
    else:
        actual = f"{brief(fault.field)} is absent"
    return Finding(fault.rule, fault.message, f"{actual}; the code for that is {fault.codes[0]}", file=str(path))


def _read(path: Path) -> tuple[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path}: a tool call may not be larger than {MAX_BYTES // 2**20} MiB")
        text = content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save the file as UTF-8") from None
    call = _parse(text, str(path))
    if not isinstance(call, dict) or not {"tool", "arguments"} <= call.keys():
        raise InputError(f'{path}: a tool call is an object with "tool" and "arguments"')
    tools = list(tool_schemas())
    if call["tool"] not in tools:
        raise InputError(f"{path}: the tool {brief(call['tool'])} is unknown; the tools are {', '.join(tools)}")
    arguments = call["arguments"]
    # Model providers give the arguments as JSON text.
    return call["tool"], _parse(arguments, f'{path}: "arguments"') if isinstance(arguments, str) else arguments


def _parse(text: str, place: str) -> Any:
    try:
        return parse_json(text)
    except RecursionError:
        raise InputError(f"{place}: the JSON is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{place}: not JSON: {error}") from None
