"""JUnit XML: a suite for each first part of a case id, and one for what concerns the run as a whole."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from bridgespec.reporting.model import CaseReport, Report
from bridgespec.reporting.terminal import describe

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report) -> str:
    root = Element("testsuites", name="bridgespec", time=f"{report.seconds:.3f}")
    suites: dict[str, Element] = {}
    for case in report.cases:
        name = case.id.partition("/")[0] if report.command == "run" else report.command
        if name not in suites:
            suites[name] = SubElement(root, "testsuite", name=name)
        _add_case(suites[name], case, report.strict)
    _add_gate(SubElement(root, "testsuite", name="gate"), report)
    for suite in root:
        suite.set("tests", str(len(suite)))
        suite.set("time", f"{sum(float(test.attrib['time']) for test in suite):.3f}")
        for attribute, tag in _COUNTED.items():
            suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    for attribute in ("tests", "failures", "errors"):
        root.set(attribute, str(sum(int(suite.attrib[attribute]) for suite in root)))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_test(suite: Element, name: str, seconds: float = 0.0) -> Element:
    return SubElement(suite, "testcase", name=name, classname=f"bridgespec.{suite.get('name')}", time=f"{seconds:.3f}")


def _add_case(suite: Element, case: CaseReport, strict: bool) -> None:
    test = _add_test(suite, case.id, case.seconds)
    if failure := next((finding for finding in case.findings if finding.fails(strict)), None):
        message = f"{failure.rule}: expected {failure.expected}; got {failure.actual}"
        SubElement(test, "failure", type=failure.rule, message=message).text = describe(case)
        return
    if excused := next((finding for finding in case.findings if finding.baseline_reason), None):
        SubElement(test, "skipped", message=f"expected failure of {excused.rule}: {excused.baseline_reason}")
    elif case.reason:
        SubElement(test, "skipped", message=f"not checked: {case.reason}")
    if case.findings or case.notes:
        SubElement(test, "system-out").text = describe(case)


def _add_gate(suite: Element, report: Report) -> None:
    """So that the file is never green when the exit status is not 0, nor silent on a rule that nothing checked."""
    if report.exit_status == 3 or report.no_verdict:
        SubElement(_add_test(suite, "verdict"), "error", type="no_verdict", message=report.no_verdict or report.reason)
    for entry in report.stale:
        SubElement(_add_test(suite, f"baseline: {entry}"), "failure", type="stale_baseline", message=str(entry))
    for rule in report.rules:
        if rule.reason:
            test = _add_test(suite, f"rule {rule.id}")
            if report.require_complete and rule.is_gap:
                SubElement(test, "failure", type="not_checked", message=f"not checked: {rule.reason}")
            else:
                SubElement(test, "skipped", message=f"not checked: {rule.reason}")
