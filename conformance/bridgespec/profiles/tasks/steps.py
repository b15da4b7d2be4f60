"""Steps that set up and inspect the first parent's directory."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from bridgespec.live.cast import Cast, ImpossibleStepError
from bridgespec.profiles._steps import refuse
from bridgespec.profiles.permits.steps import permits_if_given

#: The one file of the repository, which holds the number of the commit.
_TRACKED = "number.txt"
#: What any of the repository's own programs leaves beside the parent's directory.
_TRACE = "{}-was-run"


def _home(cast: Cast) -> Path:
    return Path(cast.thread(None).settings["cwd"])


def _git(folder: Path, *words: str) -> str:
    if shutil.which("git") is None:
        raise ImpossibleStepError("git is not installed")
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    who = "-c", "user.name=bridgespec", "-c", "user.email=bridgespec@example.invalid"
    done = subprocess.run(["git", "-C", folder, *who, *words], env=env, capture_output=True, encoding="utf-8")
    return done.stdout.strip()


async def makes(cast: Cast, what: Any) -> None:
    """`repository`, with commit 1 on main and commit 2 on the checked-out branch; `programs` for git to run; a `link`
    named out, to the folder above; a `folder` named sub; or `no_repository`, which only checks that there is none."""
    home = _home(cast)
    match what:
        case "repository":
            _git(home, "init", "--initial-branch=main")
            for number in "12":
                (home / _TRACKED).write_text(number, encoding="utf-8")
                _git(home, "add", _TRACKED)
                _git(home, "commit", "--message", number)
                _git(home, "checkout", "-B", "work")
            cast.variables |= {"$first": _git(home, "rev-parse", "main"), "$second": _git(home, "rev-parse", "work")}
        case "programs":
            leave_trace = f"touch '{Path(_TRACE.format(home)).as_posix()}'"
            for folder in ("hooks", "info"):
                (home / ".git" / folder).mkdir(exist_ok=True)
            (hook := home / ".git/hooks/post-checkout").write_text(f"#!/bin/sh\n{leave_trace}\n", encoding="utf-8")
            hook.chmod(0o700)
            (home / ".git/info/attributes").write_text("* filter=own\n", encoding="utf-8")
            _git(home, "config", "filter.own.smudge", f"{leave_trace}; cat")
            _git(home, "config", "core.fsmonitor", f"{leave_trace}; false")
        case "link":
            try:
                (home / "out").symlink_to(home.parent, target_is_directory=True)
            except OSError:
                raise ImpossibleStepError("this system does not let the runner make a link") from None
        case "folder":
            (home / "sub").mkdir()
        case "no_repository":
            if any((folder / ".git").exists() for folder in home.parents):
                raise ImpossibleStepError("the runner's scratch folder is inside a git repository")
        case _:
            refuse(cast, "makes takes repository, programs, link, folder or no_repository")


async def worktree(cast: Cast, wanted: Any) -> None:
    """`{of: $thread, at: N}`: the thread works in a worktree of the parent's repository, with commit N checked out."""
    if not (isinstance(wanted, dict) and wanted.keys() == {"of", "at"}):
        refuse(cast, "worktree takes `of` and `at`")
    home, folder = _home(cast), Path(cast.thread(wanted["of"]).settings["cwd"])
    listed = [line.removeprefix("worktree ") for line in _git(home, "worktree", "list", "--porcelain").splitlines()]
    if folder == home or not any(Path(line) == folder.resolve() for line in listed):
        cast.fail("a directory that `git worktree list` shows beside the parent's", str(folder), "TASK-7")
    found = [path.read_text("utf-8") if (path := place / _TRACKED).is_file() else None for place in (folder, home)]
    if found != [str(wanted["at"]), "2"]:
        cast.fail(f"commit {wanted['at']} in the worktree, and 2 in the parent's directory", str(found), "TASK-7")


async def untouched(cast: Cast, suffix: Any) -> None:
    """Nothing was made beside the parent's directory under its name with this suffix, and no program of git's ran."""
    home = _home(cast)
    for path in map(Path, (f"{home}{suffix}", _TRACE.format(home))):
        if path.exists():
            cast.fail("nothing written outside the parent's directory", f"{path.name} was", "TASK-8")
    cast.session.observe(cast.scope, "TASK-8")


STEPS = {"makes": makes, "worktree": worktree, "untouched": untouched, "permits": permits_if_given}
