"""The rule and error catalogues as pages, and where the original bridge departs from them."""

from itertools import groupby

import bridgespec_spec as spec
from tests.generate.markdown import code, page, table


def generate():
    return {"spec/rules.md": rules(), "spec/errors.md": errors(), "docs/original-bridge.md": departures()}


def rules():
    blocks = [
        "[cases.json](cases.json) lists the cases that exercise each rule, and `bridgespec explain RULE` shows a rule "
        'with its cases. A rule marked "stdio" has no meaning over HTTP; one marked "log" is about session logs.'
    ]
    for profile, members in groupby(spec.rules().values(), lambda rule: rule.profile):
        blocks.append(f"## Profile `{profile}`")
        for family, group in groupby(members, lambda rule: rule.family):
            rows = ((r.id, f"{r.level}, {r.binding}".removesuffix(", any"), r.text, r.reason) for r in group)
            blocks += [f"### {family}", table(["Id", "Level", "Rule", "Why"], rows)]
    return page("Rules", *blocks)


def errors():
    blocks = [
        "The effect `none` means that no thread or turn was started, and nothing was sent, injected or interrupted; "
        "reading or resuming a thread is no effect. With `possible`, something may have happened."
    ]
    for profile, group in groupby(spec.error_codes().values(), lambda error: error.profile):
        rows = ((f"`{e.code}`", code(e.tools), e.trigger, e.effect, e.correction, e.rule) for e in group)
        blocks += [f"## Profile `{profile}`", table(["Code", "Tools", "Trigger", "Effect", "Correction", "Rule"], rows)]
    unreachable = ((f"`{e.code}`", e.unreachable) for e in spec.error_codes().values() if e.unreachable)
    return page("Error codes", *blocks, "## Codes that no test provokes", table(["Code", "Why"], unreachable))


def departures():
    blocks = [
        "The original is the C# bridge in wlyaaaaa/ai-cli-profile-manager, at commit ff4afeab. The core profile is its "
        "wire protocol, and the rules below are where the two part ways. The behaviour was observed on a Linux rebuild "
        "with a trimmed launcher and model router, in front of a fake engine or of Codex 0.173.0 with scripted models. "
        "Its Windows build was not run."
    ]
    for level, heading in (("MUST", "Failures"), ("SHOULD", "Warnings"), ("MAY", "Allowed choices")):
        rows = [(r.id, r.text, r.original) for r in spec.rules().values() if r.original and r.level == level]
        blocks += [f"## {heading} ({level})", table(["Rule", "The contract", "The original"], rows)]
    return page("Where the original bridge departs from the contract", *blocks)
