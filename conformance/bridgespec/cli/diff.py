"""`bridgespec diff`: which changes between two versions of the contract break implementers."""

import argparse
from pathlib import Path

from bridgespec.changes.compare import compare, summary
from bridgespec.changes.contract import read_contract
from bridgespec.text import printable
from bridgespec_spec import SPEC_DIR


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD_SPEC", type=Path, help="a spec folder, or a checkout that holds one")
    parser.add_argument(
        "new", metavar="NEW_SPEC", type=Path, nargs="?", default=SPEC_DIR, help="default: the installed contract"
    )


def execute(args: argparse.Namespace) -> int:
    old, new = read_contract(args.old), read_contract(args.new)
    changes = compare(old, new)
    print(printable(summary(old, new, changes)))
    return int(any(change.breaking for change in changes))
