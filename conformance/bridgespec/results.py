"""What running or checking gives, before any report is made of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from bridgespec.trace import Json, Record

#: How many records a finding shows around the one at fault.
FRAMES_BEFORE, FRAMES_AFTER = 4, 2


@dataclass(slots=True)
class Finding:
    """One broken rule. Its level comes from the rule catalogue."""

    rule: str
    expected: str
    actual: str
    #: `Record.at` of the record that shows it; in a file, the line number.
    at: int | None = None
    #: The step being played, such as "step 3: parent calls openai_child".
    step: str | None = None
    #: The file that `at` counts lines of.
    file: str | None = None
    #: A few records around `at`.
    frames: Sequence[Record] = ()


@dataclass(slots=True)
class CaseResult:
    id: str
    title: str
    #: The rules that the case was written for.
    rules: Sequence[str] = ()
    #: The rules that something in the case really put to the test.
    exercised: set[str] = field(default_factory=set)
    findings: list[Finding] = field(default_factory=list)
    #: Why the case was not played to its end. Findings made before that still count.
    not_checked: str | None = None
    #: For a failure seen in a shared process: whether it showed again with the case alone. None if not tried.
    isolation: Literal["confirmed_alone", "only_when_shared"] | None = None
    #: The end of the target's stderr.
    stderr: str = ""
    #: The command line that runs this case again.
    rerun: str | None = None
    seconds: float = 0.0
    #: Lines for the reader that are no findings, such as a family tree.
    notes: list[str] = field(default_factory=list)
    #: The case's records, with the header under which they are saved. Empty if they were not kept.
    #: A checked file's are read from it again each time.
    trace: Iterable[Record] = ()
    header: Json = field(default_factory=dict)


@dataclass(slots=True)
class Outcome:
    command: Literal["run", "check", "fuzz"]
    #: What was judged, in words: a command line, a URL or paths.
    target: str
    #: Totals count every rule of these profiles.
    profiles: Sequence[str]
    cases: list[CaseResult]
    #: The id of every case that exists, selected or not, so that a filter does not make a baseline stale.
    catalogue: Sequence[str] = ()
    #: Why there is no verdict: the target never came up or went silent, or the run was interrupted.
    no_verdict: str | None = None
    #: Where a basic step failed: what to build first.
    advice: str | None = None
    seconds: float = 0.0
    #: Rules that have no meaning for this kind of target, with the reason. They leave no gap in a verdict.
    out_of_reach: Mapping[str, str] = field(default_factory=dict)
