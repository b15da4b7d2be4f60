"""Judging files: recordings, DeepSeek Harness logs, and single tool calls."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from bridgespec.call_check import check_call
from bridgespec.collector import rare_collections
from bridgespec.errors import InputError
from bridgespec.harness_logs import LIVE_ONLY_RULES, check_logs, is_harness_log, log_only_rules
from bridgespec.judge import Judge
from bridgespec.profiles import SIGNS
from bridgespec.recorder import profiles_hidden_in
from bridgespec.recording import Recording
from bridgespec.results import FRAMES_AFTER, FRAMES_BEFORE, CaseResult, Finding, Outcome
from bridgespec.trace import Json
from bridgespec_spec import rules


@rare_collections(every=20_000)
def check_paths(paths: Sequence[Path], *, profiles: Sequence[str] = ()) -> Outcome:
    began = time.monotonic()
    cases, logs = [], []
    for path in (file for given in paths for file in _files(given)):
        if is_harness_log(path):
            logs.append(path)
        elif _is_call(path):
            cases.append(check_call(path))
        else:
            cases.append(check_recording(Recording(path), profiles))
    found = {"core"} if cases else set()
    cases += check_logs(logs) if logs else []
    found |= {rules()[rule].profile for case in cases for rule in (*case.rules, *case.exercised)}
    _make_ids_unique(cases)
    chosen = sorted(found | set(profiles), key=lambda name: (name != "core", name))
    target = " ".join(map(str, paths))
    outcome = Outcome("check", target, chosen, cases, [case.id for case in cases], seconds=time.monotonic() - began)
    if len(logs) == len(cases):
        outcome.out_of_reach = dict.fromkeys(LIVE_ONLY_RULES, "a DeepSeek Harness log cannot show it")
    elif not logs:
        outcome.out_of_reach = log_only_rules()
    return outcome


def _files(given: Path) -> Iterator[Path]:
    if not given.exists():
        raise InputError(f"{given}: no such file or folder")
    files = sorted(given.rglob("*.jsonl*")) if given.is_dir() else [given]
    files = [path for path in files if path.is_file() and (path is given or path.suffix in (".jsonl", ".zstd", ".zst"))]
    if not files:
        raise InputError(f"{given}: no recording or DeepSeek Harness log (.jsonl, .jsonl.zstd) in this folder")
    yield from files


def _is_call(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            start = file.read(4096).lstrip().partition(b"\n")[0]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return b'"recording"' not in start and (path.suffix.lower() != ".jsonl" or b'"arguments"' in start)


def _make_ids_unique(cases: list[CaseResult]) -> None:
    seen: dict[str, int] = {}
    for case in cases:
        seen[case.id] = count = seen.get(case.id, 0) + 1
        case.id += f"-{count}" if count > 1 else ""


def check_recording(recording: Recording, profiles: Sequence[str] = ()) -> CaseResult:
    began = time.monotonic()
    header, judge = _judged(recording, profiles)
    findings = judge.verdicts.findings[None]
    _add_frames(findings, recording)
    result = CaseResult(recording.name, str(recording.path), (), judge.verdicts.exercised[None], findings)
    if header.get("binding") == "http":
        from bridgespec.http.coverage import credit_the_server_alone

        credit_the_server_alone(result)
    for profile in profiles_hidden_in(header):
        _leave_out(profile, result)
    if not result.exercised:
        result.not_checked = "the recording holds nothing to judge"
    if recording.cut_at:
        result.notes.append(f"Line {recording.cut_at} is cut short; the recording was judged up to there.")
    result.trace, result.header, result.seconds = recording, header, time.monotonic() - began
    return result


def _judged(recording: Recording, profiles: Sequence[str]) -> tuple[Json, Judge]:
    """Unless the header names the profiles, the file's signs do."""
    if "profiles" in recording.header and not profiles:
        return _judged_under(recording.header, recording)
    early = {*profiles, *(SIGNS[sign] for sign in recording.holds(SIGNS, whole=False))}
    header, judge = _judged_under(recording.header | {"profiles": sorted(early)}, recording)
    # The use of a profile that was not seen early on looks to the core like a broken relay.
    if any(rules()[finding.rule].level == "MUST" for finding in judge.verdicts.findings[None]):
        late = {SIGNS[sign] for sign in recording.holds(SIGNS, whole=True)} - early
        if late:
            return _judged_under(header | {"profiles": sorted(early | late)}, recording)
    return header, judge


def _judged_under(header: Json, recording: Recording) -> tuple[Json, Judge]:
    judge = Judge(header)
    judge.read_all(recording)
    return header, judge


def _leave_out(profile: str, result: CaseResult) -> None:
    hidden = {rule for rule in result.exercised if rules()[rule].profile == profile}
    if hidden:
        result.exercised -= hidden
        result.findings = [finding for finding in result.findings if finding.rule not in hidden]
        result.notes.append(f"The {profile} profile is not checked: an earlier recorder hid its values. Record again.")


def _add_frames(findings: list[Finding], recording: Recording) -> None:
    """Read again rather than kept, so that judging holds no frame longer than it needs it."""
    around = [range((finding.at or 0) - FRAMES_BEFORE, (finding.at or 0) + FRAMES_AFTER + 1) for finding in findings]
    records = {record.at: record for record in recording.at_lines({line for lines in around for line in lines})}
    for finding, lines in zip(findings, around, strict=True):
        finding.file, finding.frames = str(recording.path), [records[line] for line in lines if line in records]
