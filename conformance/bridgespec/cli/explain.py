"""`bridgespec explain`: one rule or error code, from the contract."""

import argparse
import json
import textwrap
from collections.abc import Iterable

from bridgespec.errors import InputError
from bridgespec.text import brief
from bridgespec_spec import SPEC_DIR, ErrorCode, Rule, error_codes, rules

_WIDTH = 100
_LABEL = 14
_EFFECTS = {
    "none": "None: nothing was started, sent, injected or interrupted.",
    "possible": "Possible: something may have happened.",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "subject", metavar="RULE|CODE", help="a rule such as REPLY-2, or a code or its end, such as reply_not_pending"
    )


def execute(args: argparse.Namespace) -> int:
    # A code may be pasted with its reason.
    name = args.subject.partition(":")[0].strip().upper()
    if rule := rules().get(name.replace("_", "-")):
        print(_rule(rule))
    elif codes := _codes(name.replace("-", "_")):
        print("\n\n".join(map(_code, codes)))
    else:
        raise InputError(f"{brief(args.subject)} is no rule or error code. {_suggestion(name)}")
    return 0


def _codes(name: str) -> list[ErrorCode]:
    known = error_codes().values()
    exact = [code for code in known if code.code.upper() in (name, f"OPENAI_CHILD_{name}")]
    return exact or [code for code in known if code.code.upper().endswith(f"_{name}")]


def _suggestion(name: str) -> str:
    from difflib import get_close_matches

    names = [*rules(), *error_codes()]
    short = {known.upper().removeprefix("OPENAI_CHILD_").removeprefix("OPENAI_"): known for known in names}
    close = [known for known in names if name and name in known.upper()]
    close = close or get_close_matches(name, names, cutoff=0.8) or [short[s] for s in get_close_matches(name, short)]
    if close:
        return f"Did you mean {', '.join(close[:8])}?"
    return f"They are listed in {SPEC_DIR / 'rules.md'} and {SPEC_DIR / 'errors.md'}."


def _rule(rule: Rule) -> str:
    index = SPEC_DIR / "cases.json"
    cases = json.loads(index.read_bytes()).get(rule.id, []) if index.exists() else []
    scope = f"{rule.profile} profile, {rule.family}" + ("" if rule.binding == "any" else f", {rule.binding} only")
    return _entry(
        f"{rule.id}  {rule.level}  ({scope})",
        [
            ("Rule", rule.text),
            ("Why", rule.reason),
            ("The original", rule.original),
            ("Codes", "\n".join(code.code for code in error_codes().values() if code.rule == rule.id)),
            ("Cases", "\n".join(cases) or "No scenario names this rule."),
        ],
    )


def _code(code: ErrorCode) -> str:
    return _entry(
        f"{code.code}  ({code.profile} profile)",
        [
            ("Tools", ", ".join(code.tools)),
            ("When", code.trigger),
            ("Effect", _EFFECTS[code.effect]),
            ("What to do", code.correction),
            ("Rule", f"{code.rule}: {rules()[code.rule].text}"),
            ("Not tested", code.unreachable),
        ],
    )


def _entry(heading: str, fields: Iterable[tuple[str, str | None]]) -> str:
    lines = [heading]
    for label, text in fields:
        wrapped = (
            line
            for paragraph in (text or "").splitlines()
            for line in textwrap.wrap(paragraph, _WIDTH - _LABEL, break_long_words=False, break_on_hyphens=False)
        )
        lines += (f"  {'' if number else label:<{_LABEL}}{line}" for number, line in enumerate(wrapped))
    return "\n".join(lines)
