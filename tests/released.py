"""Compares spec/ with the last released contract: `python -m tests.released`."""

import io
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from bridgespec.changes.compare import compare, summary
from bridgespec.changes.contract import read_contract


def main(root):
    def git(*words):
        return subprocess.run(["git", "-C", root, *words], check=True, stdout=subprocess.PIPE).stdout

    tags = git("tag", "--list", "v*", "--sort=-version:refname").decode().split() if (root / ".git").exists() else []
    if not tags:
        print("No contract is released (this checkout has no v* tag), so nothing was checked.")
        return 0
    with tempfile.TemporaryDirectory() as folder:
        zipfile.ZipFile(io.BytesIO(git("archive", "--format=zip", f"refs/tags/{tags[0]}", "spec"))).extractall(folder)
        old = read_contract(Path(folder))
    new = read_contract(root)
    changes = compare(old, new)
    print(f"Last release: {tags[0]}\n{summary(old, new, changes)}")
    if any(change.breaking for change in changes) and major(new) <= major(old):
        print("Undo the breaking changes, or raise the major version in spec/contract.yaml.")
        return 1
    return 0


def major(contract):
    return int(contract.version.partition(".")[0])


if __name__ == "__main__":
    sys.exit(main(Path(__file__).resolve().parent.parent))
