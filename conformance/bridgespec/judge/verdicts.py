"""Where checkers put what they find."""

from collections import Counter, defaultdict
from typing import Any

from bridgespec.results import Finding
from bridgespec.text import brief, printable
from bridgespec.trace import Json, Record
from bridgespec_spec import problems

#: One defect can show thousands of times in a long recording; the first few tell all.
MOST_FINDINGS_PER_RULE = 20


class Verdicts:
    """Findings and exercised rules, kept apart by the scope of the record being read."""

    def __init__(self) -> None:
        self.record = Record(0)
        self.findings: defaultdict[Any, list[Finding]] = defaultdict(list)
        self.exercised: defaultdict[Any, set[str]] = defaultdict(set)
        self._counts: Counter[tuple[Any, str]] = Counter()

    def saw(self, *rules: str) -> None:
        self.exercised[self.record.scope].update(rules)

    def expect(self, rule: str, holds: object, expected: str, actual: str, *values: object) -> bool:
        """Put a rule to the test. With `values`, `{0}`, `{1}`... in the two texts stand for them, shown as JSON."""
        self.exercised[self.record.scope].add(rule)
        if holds:
            return True
        self.fail(rule, expected, actual, *values)
        return False

    def agree(self, rule: str, wanted: Json, got: Json) -> bool:
        """Expect each of the wanted fields, where an absent one counts as null."""
        if not wanted.items() <= got.items():
            for name, value in wanted.items():
                if got.get(name) != value:
                    self.fail(rule, "{0}: {1}", "{0}: {2}", name, value, got.get(name))
                    return False
        self.exercised[self.record.scope].add(rule)
        return True

    def follows(self, rule: str, schema: str, value: object) -> bool:
        if wrong := problems(schema, value):
            place = f"{wrong[0].path}: " if wrong[0].path else ""
            self.fail(rule, f"JSON that follows the schema {schema}", printable(place + wrong[0].message))
            return False
        self.exercised[self.record.scope].add(rule)
        return True

    def fail(self, rule: str, expected: str, actual: str, *values: object) -> None:
        if self._counts[self.record.scope, rule] >= MOST_FINDINGS_PER_RULE:
            return
        if shown := [brief(value) for value in values]:
            expected, actual = expected.format(*shown), actual.format(*shown)
        self.add(self.record.scope, Finding(rule, expected, actual, self.record.at))

    def add(self, scope: Any, finding: Finding) -> None:
        self.exercised[scope].add(finding.rule)
        self._counts[scope, finding.rule] += 1
        if self._counts[scope, finding.rule] <= MOST_FINDINGS_PER_RULE:
            self.findings[scope].append(finding)
