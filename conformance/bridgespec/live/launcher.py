"""One executable file that stands for a whole command line, since a target is given a path and no arguments."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path


def write_launcher(folder: Path, argv: Sequence[str]) -> Path:
    """Write a file that runs `argv` followed by its own arguments. Only its owner may read it: it can hold a token."""
    if os.name == "nt":
        path = folder / "engine.cmd"
        script = f"@chcp 65001 >nul\n@{subprocess.list2cmdline(argv).replace('%', '%%')} %*\n"
    else:
        path = folder / "engine"
        script = f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n'
    path.touch(mode=0o700)
    path.write_text(script, encoding="utf-8")
    return path
