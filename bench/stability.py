"""Do repeated runs give the same verdicts while every core is kept busy? Exits 1 if they do not.

python bench/stability.py [--runs N] [options of `bridgespec run`]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack

# Spins until its input closes, so that it cannot outlive this script.
BUSY = """
import os, sys, threading
threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0))).start()
while True: pass
"""


def run_once(options):
    """The verdict of the run, of each rule and of each case, and the findings of the cases that have any."""
    command = [sys.executable, "-m", "bridgespec", "run", "--json", "-", *options]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if not done.stdout:
        sys.exit(done.stderr)
    report = json.loads(done.stdout)
    verdicts = {entry["id"]: entry["verdict"] for entry in (*report["rules"], *report["cases"])}
    findings = [(case["id"], finding) for case in report["cases"] for finding in case["findings"]]
    return {"the run": report["verdict"], **verdicts}, findings


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--runs", type=int, default=50)
    args, options = parser.parse_known_args()
    cores, seen = os.cpu_count(), defaultdict(Counter)
    with ExitStack() as stack:
        for _ in range(cores):
            stack.enter_context(subprocess.Popen([sys.executable, "-c", BUSY], stdin=subprocess.PIPE))
        for number in range(1, args.runs + 1):
            began = time.monotonic()
            verdicts, findings = run_once(options)
            print(f"run {number}: {verdicts['the run']} in {time.monotonic() - began:.1f} s", flush=True)
            for case, finding in findings[:5]:
                print(f"  {finding['rule']} in {case}: expected {finding['expected']}; got {finding['actual']}")
            for name, verdict in verdicts.items():
                seen[name][verdict] += 1
    unsteady = {name: counts for name, counts in seen.items() if len(counts) > 1}
    for name, counts in unsteady.items():
        print(f"{name}: {dict(counts)}")
    print(f"{len(unsteady)} of {len(seen)} verdicts varied in {args.runs} runs beside {cores} busy processes")
    return bool(unsteady)


if __name__ == "__main__":
    sys.exit(main())
