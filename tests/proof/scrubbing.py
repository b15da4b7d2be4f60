"""The traces of a run, checked as they are and as `bridgespec record` would have scrubbed them."""

from bridgespec.checking import check_recording
from bridgespec.recorder import SCRUBBER
from bridgespec.recording import Recording, write_recording
from tests.recorder.test_scrub import scrubber


def checked(folder, header, records):
    write_recording(folder / "trace.jsonl", {"recording": "trace", **header}, records)
    return check_recording(Recording(folder / "trace.jsonl"))


def checked_scrubbed(folder, case, **options):
    header = case.header | {"kept": "structure", "scrubber": SCRUBBER}
    return checked(folder, header, map(scrubber(**options).scrub, case.trace))


def assert_scrubbing_changes_no_verdict(outcome, folder):
    def verdicts(result):
        return result.exercised, [(finding.rule, finding.at) for finding in result.findings]

    for case in outcome.cases:
        assert verdicts(checked_scrubbed(folder, case)) == verdicts(checked(folder, case.header, case.trace)), case.id
