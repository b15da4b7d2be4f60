"""The fixture logs as rows that a test can change."""

import json
from pathlib import Path

from bridgespec.harness_logs import check_logs, is_harness_log

FIXTURES = Path(__file__).parents[2] / "fixtures" / "harness-logs"


def check(folder):
    return check_logs([path for path in folder.rglob("*") if is_harness_log(path)])


def broken(cases):
    return {finding.rule for case in cases for finding in case.findings}


def family(name):
    """The rows of each log of a run, by depth."""
    logs = [list(map(json.loads, path.read_bytes().splitlines())) for path in (FIXTURES / name).rglob("*.jsonl")]
    return sorted(logs, key=lambda rows: rows[0]["delegationDepth"])


def encode(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def save(root, *logs):
    for number, rows in enumerate(logs):
        path = root / "--workspace--" / str(number) / "session.jsonl"
        path.parent.mkdir(parents=True)
        path.write_bytes(encode(rows))
    return root


def first(rows, kind):
    return next(row for row in rows if row["type"] == kind)


def last(rows, kind):
    return first(reversed(rows), kind)


def event(kind, **data):
    return {"type": kind, "data": data}


def renumber(rows):
    seq = 0
    for row in rows[1:]:
        row["seq0" if "seq0" in row else "seq"] = seq
        seq += len(row["data"]["texts"]) if "seq0" in row else 1
    return rows
