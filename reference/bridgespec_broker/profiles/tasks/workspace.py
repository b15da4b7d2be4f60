"""The directory that a task works in. This runs outside every sandbox, on a model's word, and so trusts none of it."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from bridgespec_broker.port import Json, Permissions
from bridgespec_broker.profiles.tasks.contract import PreparationError

_OWN_FOLDER = ".conductor"
# Codex keeps these read-only inside a writable directory. A task rooted in one could write there.
_PROTECTED = (".git", ".codex", ".agents")
_DEFAULT_BRANCHES = ("refs/remotes/origin/HEAD", "refs/heads/main", "refs/heads/master")
# Enough to check out a very large repository.
_GIT_LIMIT_S = 300


def is_inside(path: str | Path, folder: str | Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def prepare(task_id: str, arguments: Json, home: str, shared: str, permissions: Permissions) -> Json:
    """`home` is the caller's directory, and `shared` the one to work in by default. Gives the result's fields."""
    strategy, sandboxed = arguments["gitStrategy"], permissions.sandbox != "danger-full-access"
    try:
        if strategy == "existing_directory":
            path = _confined(home, arguments["cwd"]) if "cwd" in arguments else shared
            if "cwd" in arguments and not Path(path).is_dir():
                raise _failure("cwd is no directory.")
            if sandboxed and not is_inside(path, home):
                raise _failure("The source works outside your directory.")
            return {"workspaceStrategy": strategy, "workspacePath": path, "workspaceCreated": False}
        if strategy == "worktree_snapshot":
            raise PreparationError(
                "START_STATE_UNPLANNED", "This bridge makes no snapshots. Commit, and use current_head."
            )
        if permissions.sandbox == "read-only" or permissions.approval == "untrusted":
            raise _failure("You may not write without approval, so nothing is written for you.")
        return {"workspaceStrategy": strategy, **_make(task_id, arguments, home, sandboxed), "workspaceCreated": True}
    except OSError as error:
        raise _failure(f"{error.strerror or 'The file system refused'}.") from None


def _make(task_id: str, arguments: Json, home: str, sandboxed: bool) -> Json:
    if arguments["gitStrategy"] == "task_directory":
        Path(path := _own_place(home, task_id)).mkdir()
        return {"workspacePath": path}
    repository = _confined(home, arguments.get("repoPath", "."))
    # A model can build a repository below its directory, with a config and links that lead git anywhere.
    if sandboxed and repository != _confined(home, "."):
        raise _failure("Under a sandbox, only the repository of your own directory can be used.")
    if _git(repository, "config", "core.hooksPath") != os.devnull:
        raise PreparationError("GIT_UNAVAILABLE", "git is older than 2.31, and would run the repository's hooks.")
    if _git(repository, "rev-parse", "--git-dir") is None:
        raise PreparationError("GIT_UNAVAILABLE", "There is no git repository here.")
    revisions = {"current_head": ("HEAD",), "default_branch": _DEFAULT_BRANCHES}.get(arguments["gitStrategy"])
    commits = (
        _git(repository, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        for revision in revisions or (arguments["gitRev"],)
    )
    commit = next(filter(None, commits), None)
    if commit is None or not commit.isalnum():
        raise PreparationError("START_STATE_UNPLANNED", "The repository has no such commit.")
    path = _confined(home, arguments["worktreePath"]) if "worktreePath" in arguments else _own_place(home, task_id)
    if os.path.lexists(path):
        raise _failure("worktreePath exists already.")
    if _git(repository, "worktree", "add", "--detach", "--no-checkout", "--", path, commit) is None:
        raise _failure("git could not add the worktree.")
    # Filters are programs too. Only the new worktree tells which apply, since a config can be included by directory.
    filters = _git(path, "config", "--null", "--name-only", "--get-regexp", r"^filter\.") if sandboxed else None
    checkout = f"--work-tree={path}", "reset", "--hard", "--no-recurse-submodules"
    if _git(path, *checkout, blank=(filters or "").split("\0")[:-1]) is None:
        raise _failure("git could not check the commit out.")
    return {"originRepoPath": repository, "workspacePath": path, "workspaceCommit": commit}


def _confined(home: str, given: str) -> str:
    """An absolute path, so that it is never read as an option."""
    root = Path(os.path.realpath(home))
    path = Path(os.path.realpath(root / given))
    if not path.is_relative_to(root) or any(part.casefold() in _PROTECTED for part in path.relative_to(root).parts):
        raise _failure("A path leads out of your directory, or into a protected folder.")
    return str(path)


def _own_place(home: str, task_id: str) -> str:
    folder = Path(_confined(home, _OWN_FOLDER))
    folder.mkdir(exist_ok=True)
    with suppress(FileExistsError), (folder / ".gitignore").open("x", encoding="utf-8") as ignore:
        ignore.write("*\n")
    return str(folder / task_id)


def _git(folder: str, *words: str, blank: list[str] | None = None) -> str | None:
    """Its output, or None if it failed. It runs no hook and no monitor, and fetches nothing."""
    settings = {"core.hooksPath": os.devnull, "core.fsmonitor": "", **dict.fromkeys(blank or (), "")}
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_ALLOW_PROTOCOL": "none", "GIT_CONFIG_COUNT": str(len(settings))}
    for index, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    try:
        done = subprocess.run(
            ["git", "-C", folder, *words], env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_LIMIT_S
        )
    except (OSError, subprocess.TimeoutExpired):
        raise PreparationError("GIT_UNAVAILABLE", "git is not installed, or did not finish.") from None
    return None if done.returncode else os.fsdecode(done.stdout).strip()


def _failure(cause: str) -> PreparationError:
    return PreparationError("WORKSPACE_PREPARATION_FAILED", cause)
