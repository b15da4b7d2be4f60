"""The scenarios that were written for each rule."""

import json

from bridgespec.scenarios.loading import bundled_cases
from bridgespec_spec import rules


def generate():
    by_rule = {rule: {} for rule in rules()}
    for case in bundled_cases():
        for rule in case.scenario.rules if case.parent else ():
            by_rule[rule][case.family] = None
    lines = [f"  {json.dumps(rule)}: {json.dumps(list(names))}" for rule, names in by_rule.items()]
    return {"spec/cases.json": "{\n" + ",\n".join(lines) + "\n}\n"}
