"""Small outcomes for the reports to tell."""

import argparse
from pathlib import Path

import bridgespec_spec
from bridgespec.recording import Recording
from bridgespec.reporting.options import add_report_options
from bridgespec.reporting.publish import Publisher
from bridgespec.results import CaseResult, Finding, Outcome
from bridgespec.trace import Record

ROOT = Path(__file__).parents[2]
CORE = [rule for rule in bridgespec_spec.rules().values() if rule.profile == "core"]
MUST, OTHER_MUST, THIRD_MUST, *_ = (rule.id for rule in CORE if rule.level == "MUST")
SHOULD = next(rule.id for rule in CORE if rule.level == "SHOULD")
HOSTILE = '</script><img src=x onerror="document.title=1">]]> \x1b[2J\x00\u202e\ud800 周五 | $x\n::error::forged'


def recorded(name):
    return list(Recording(ROOT / "fixtures" / "recordings" / f"{name}.jsonl"))


def passing(case_id, *rules, **fields):
    return CaseResult(case_id, "A title", rules or [MUST], set(rules or [MUST]), **fields)


def failing(case_id, *rules, **fields):
    findings = [Finding(rule, "a refusal", "a result", step="step 3: parent calls") for rule in rules or [MUST]]
    return passing(case_id, *rules, findings=findings, **fields)


def skipped(case_id, *rules, reason="needs --slow"):
    return CaseResult(case_id, "A title", rules or [MUST], not_checked=reason)


def hostile():
    said = {"method": "turn/start", "id": 1, "params": {"threadId": "p", "input": [{"text": HOSTILE}]}}
    trace = [Record(0, "desktop", "bridge", said, at=1), Record(1, "bridge", "engine", raw=HOSTILE, at=2)]
    finding = Finding(MUST, HOSTILE, HOSTILE, 2, HOSTILE, HOSTILE, trace)
    return CaseResult(
        HOSTILE, HOSTILE, [MUST], {MUST}, [finding], stderr=HOSTILE, rerun=HOSTILE, notes=[HOSTILE], trace=trace
    )


def outcome(*cases, **fields):
    fields.setdefault("catalogue", [case.id for case in cases])
    return Outcome("run", fields.pop("target", "my-bridge"), ["core"], list(cases), **fields)


def publisher(*words):
    parser = argparse.ArgumentParser()
    parser.add_argument("paths", nargs="*", type=Path)
    add_report_options(parser)
    return Publisher(parser.parse_args([str(word) for word in words]))
