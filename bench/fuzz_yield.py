"""The share of broken bridges that a default fuzz run finds with no scenario: `python -m bench.fuzz_yield`.

It takes the bridges in tests/bridges that break a MUST about calls, protected roles, reply_to, identity, state or
lifecycle. Each gets the default number of sequences, stops at its first failure, and is not shrunk. A bridge counts as
found if the run would exit with 1, whichever rule it names.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatchcase
from functools import cache
from itertools import repeat

from bridgespec.cli.fuzz import DEFAULT_SEQUENCES
from bridgespec.fuzz import search
from bridgespec_spec import rules
from tests import bridges

FAMILIES = ("CALL", "PROT", "REPLY", "IDENT", "STATE", "LIFE")
GOAL = 0.8
# Every bridge meets the same sequences.
search.generate = cache(search.generate)


def hunt(name, seed):
    run = search.Search(bridges.target(name), search.Plan(seed, DEFAULT_SEQUENCES))
    failure = run.find()
    if failure:
        return failure.rule, f"found as {failure.rule} in {failure.result.id}"
    return None, f"NO VERDICT: {run.outcome.no_verdict}" if run.outcome.no_verdict else "MISSED"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], metavar="GLOB", help="only these bridges")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    chosen = [
        bridge
        for bridge in bridges.broken_bridges()
        if bridge.rule.partition("-")[0] in FAMILIES
        and rules()[bridge.rule].level == "MUST"
        and any(fnmatchcase(bridge.name, pattern) for pattern in args.names)
    ]
    if not chosen:
        parser.error("no broken bridge has such a name")
    found = as_declared = 0
    with ProcessPoolExecutor(args.jobs) as pool:
        results = pool.map(hunt, [bridge.name for bridge in chosen], repeat(args.seed))
        for bridge, (rule, words) in zip(chosen, results, strict=True):
            found, as_declared = found + (rule is not None), as_declared + (rule == bridge.rule)
            print(f"{bridge.rule:9} {bridge.name:52} {words}", flush=True)
    print(f"Seed {args.seed}: {found} of {len(chosen)} found ({found / len(chosen):.0%}; the goal is {GOAL:.0%}).")
    print(f"For {as_declared}, the first failure named the rule that the bridge was written to break.")
    return found < GOAL * len(chosen)


if __name__ == "__main__":
    raise SystemExit(main())
