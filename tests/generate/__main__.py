import argparse
import sys

from tests.generate import collect, kinds, update

parser = argparse.ArgumentParser(prog="python -m tests.generate", description="Write the generated files.")
parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is out of date")
parser.add_argument("--only", action="append", choices=kinds(), help="one kind of output; may be repeated")
args = parser.parse_args()

stale = update(collect(args.only or kinds()), write=not args.check)
for path in stale:
    print(f"{'out of date' if args.check else 'wrote'}: {path}")
if stale and args.check:
    sys.exit("Run `python -m tests.generate`, and commit what it writes.")
