"""The runner's commands, timed whole, start-up included."""

import itertools
import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.measuring import SCRIPTS, Row, bridgespec, in_turn, timed
from bench.recordings import write_long_recording
from bridgespec_spec import FIXTURES_DIR

_BARE_LOOP = "import json, sys\nfor line in open(sys.argv[1], encoding='utf-8'): json.loads(line)"
_BROKER = ("--", "bridgespec-broker", "--home", "{home}", "--allow", "*:*", "--", "{engine}")


def starting(folder: Path) -> Iterator[Row]:
    for words, most in ((["--help"], 0.15), (["explain", "REPLY-2"], 0.3)):
        seconds = bridgespec(*words, runs=9).seconds
        yield Row(f"`bridgespec {' '.join(words)}`", f"{seconds:.2f} s", f"{most} s", seconds <= most)


def _suite(folder: Path, *words: object, runs: int) -> tuple[str, float]:
    report = folder / "report.json"
    seconds = bridgespec("run", "--json", report, *words, runs=runs).seconds
    played = sum(case["verdict"] != "not_checked" for case in json.loads(report.read_bytes())["cases"])
    return f"{played / seconds:.0f} cases/s ({played:,} in {seconds:.1f} s)", played / seconds


def running(folder: Path) -> Iterator[Row]:
    for what, words in (("default `bridgespec run`", ()), ("`run -- COMMAND`, core", _BROKER)):
        measured, rate = _suite(folder, *words, runs=3)
        yield Row(what, measured, "100 cases/s", rate >= 100)
    yield Row("`run` over HTTP", _suite(folder, "--target", "reference-http", runs=3)[0])
    one = bridgespec("run", "--only", "reply-to/finished-message/glm", runs=5)
    yield Row("`run`, one case", f"{one.seconds:.2f} s")


def fuzzing(folder: Path) -> Iterator[Row]:
    for count in (160, 1600):
        run = bridgespec("fuzz", "--seed", 1, "--sequences", count, "--out", folder)
        yield Row(f"`fuzz`, {count:,} sequences", f"{run.seconds:.0f} s in {run.megabytes:.0f} MB")


def checking(folder: Path) -> Iterator[Row]:
    path = folder / "long.jsonl"
    for (shape, deltas), megabytes in itertools.product((("calls", 1), ("streams", 100)), (50, 500)):
        write_long_recording(path, megabytes, deltas)
        check = [SCRIPTS / "bridgespec", "check", path]
        # A short run is at the mercy of one busy spell, so it takes more of them.
        runs = 21 if megabytes == 50 else 5
        bare, core, tasks = in_turn(
            [sys.executable, "-c", _BARE_LOOP, path], check, [*check, "--profile", "tasks"], runs=runs
        )
        for what, run in (("`check`", core), ("`check --profile tasks`", tasks)):
            share = bare.seconds / run.seconds
            measured = f"{share:.2f} ({run.seconds:.2f} s against {bare.seconds:.2f} s) in {run.megabytes:.0f} MB"
            yield Row(
                f"{what}, {megabytes} MB of {shape}, share of `json.loads`", measured, "0.5 or more", share >= 0.5
            )
    path.unlink()


def beside_mcp(folder: Path) -> Iterator[Row]:
    suite, url = shutil.which("conformance"), os.environ.get("MCP_SERVER_URL")
    if not suite or not url:
        yield Row("beside the MCP suite", "not measured: it takes `conformance` on the PATH, and MCP_SERVER_URL")
        return
    theirs, ours = in_turn([suite, "--help"], [SCRIPTS / "bridgespec", "--help"], runs=9)
    times = theirs.seconds / ours.seconds
    yield Row("`--help`, beside the MCP suite's", f"{ours.seconds:.2f} s; {theirs.seconds:.2f} s", "half", times >= 2)
    # A scenario that fails still counts as played.
    seconds = timed(suite, "server", "--url", url, "--output-dir", folder / "mcp", runs=5, statuses=(0, 1)).seconds
    scenarios = len(list((folder / "mcp").iterdir())) // 5
    measured, rate = _suite(folder, runs=3)
    measured += f"; {scenarios / seconds:.0f} scenarios/s ({scenarios} in {seconds:.1f} s)"
    yield Row("default `run`, beside the MCP suite's", measured, "twice", rate >= 2 * scenarios / seconds)


def reporting(folder: Path) -> Iterator[Row]:
    bodies = [path.read_bytes() for path in sorted((FIXTURES_DIR / "recordings" / "clean").glob("*.jsonl"))]
    for count in (100, 1000):
        inputs = folder / f"{count}-recordings"
        inputs.mkdir()
        for number in range(count):
            (inputs / f"{number}.jsonl").write_bytes(bodies[number % len(bodies)])
        for option in ("", "--json", "--junit", "--html"):
            run = bridgespec("check", inputs, *([option, folder / "report"] if option else []))
            what = f"`check {option}`" if option else "`check`"
            yield Row(f"{what}, {count:,} recordings", f"{run.seconds:.1f} s in {run.megabytes:.0f} MB")
