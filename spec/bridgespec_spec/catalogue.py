"""The contract's tables: rules, error codes, states, limits and `reply_to`."""

from functools import cache
from typing import Literal, NamedTuple

from bridgespec_spec.files import SPEC_DIR, data


class Rule(NamedTuple):
    id: str
    level: Literal["MUST", "SHOULD", "MAY"]
    profile: str
    family: str
    text: str
    reason: str
    #: `stdio` and `http` rules have meaning on that binding alone, and `log` rules on stored session logs.
    binding: Literal["any", "stdio", "http", "log"] = "any"
    #: What the original bridge does instead, if it differs.
    original: str | None = None


class ErrorCode(NamedTuple):
    code: str
    profile: str
    tools: tuple[str, ...]
    trigger: str
    effect: Literal["none", "possible"]
    correction: str
    rule: str
    #: Why no test from outside can provoke the code, if none can.
    unreachable: str | None = None
    #: The arguments that get this code when they break the schema, as "tool.field" or "tool.*".
    fields: tuple[str, ...] = ()


class ReplyRow(NamedTuple):
    action: Literal["create", "send", "answer", "refuse"]
    code: str | None
    rule: str


def version() -> str:
    return str(data("contract.yaml")["version"])


def limit(name: str) -> int:
    """One of the `limits` in contract.yaml."""
    return int(data("contract.yaml")["limits"][name])


@cache
def max_active_children() -> int:
    return limit("active_children")


@cache
def active_states() -> frozenset[str]:
    return frozenset(name for name, state in data("states.yaml")["states"].items() if state["kind"] == "active")


def _profiles_in(folder: str) -> list[str]:
    return sorted((path.stem for path in (SPEC_DIR / folder).glob("*.yaml")), key=lambda name: (name != "core", name))


@cache
def profiles() -> tuple[str, ...]:
    """Core first, then the others by name."""
    return tuple(_profiles_in("rules"))


@cache
def rules() -> dict[str, Rule]:
    return {
        entry["id"]: Rule(profile=profile, family=family, **entry)
        for profile in profiles()
        for family, entries in data(f"rules/{profile}.yaml").items()
        for entry in entries
    }


@cache
def error_codes() -> dict[str, ErrorCode]:
    return {
        code: ErrorCode(
            code, profile, **entry | {"tools": tuple(entry["tools"]), "fields": tuple(entry.get("fields", ()))}
        )
        for profile in _profiles_in("errors")
        for code, entry in data(f"errors/{profile}.yaml").items()
    }


@cache
def reply_outcome(
    *, has_thread: bool, question_open: bool, reply_to: Literal["absent", "open_question", "other"]
) -> ReplyRow:
    """What a valid, ordinary `openai_child` call does."""
    facts = {"has_thread": has_thread, "question_open": question_open, "reply_to": reply_to}
    row = next(row for row in data("reply-to.yaml") if row["when"].items() <= facts.items())
    return ReplyRow(row["action"], row.get("code"), row["rule"])
