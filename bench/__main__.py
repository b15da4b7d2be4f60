"""`python -m bench [GROUP...]` prints the table of docs/benchmarks.md. Run it on an idle machine."""

import argparse
import tempfile
from pathlib import Path

from bench import broker, load, runner

GROUPS = {
    "start": runner.starting,
    "run": runner.running,
    "mcp": runner.beside_mcp,
    "relay": broker.relaying,
    "calls": broker.calling,
    "load": load.loading,
    "check": runner.checking,
    "record": broker.recording,
    "reports": runner.reporting,
    "fuzz": runner.fuzzing,
}

parser = argparse.ArgumentParser(prog="python -m bench")
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)} (default: all)")
chosen = parser.parse_args().groups or list(GROUPS)
if unknown := set(chosen) - set(GROUPS):
    parser.error(f"there is no group {min(unknown)!r}")
print("| What | Measured | Target | Holds |\n|---|---|---|---|")
for name in chosen:
    with tempfile.TemporaryDirectory() as folder:
        for row in GROUPS[name](Path(folder)):
            print(row, flush=True)
