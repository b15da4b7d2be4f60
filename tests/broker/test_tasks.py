"""What the scenarios cannot see of the tasks profile: its records, and the state in which it leaves a repository."""

import sqlite3
import subprocess

import pytest

from bridgespec_broker.errors import StartupError
from bridgespec_broker.port import Permissions
from bridgespec_broker.profiles.tasks import workspace
from bridgespec_broker.profiles.tasks.contract import PreparationError
from bridgespec_broker.profiles.tasks.records import Records, Task

WORKTREE = {"gitStrategy": "current_head"}


def git(folder, *words):
    who = "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgSign=false"
    return subprocess.run(["git", "-C", folder, *who, *words], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def home(tmp_path):
    home = tmp_path / "my 项目"
    home.mkdir()
    (home / "file.txt").write_text("one")
    git(home, "init")
    git(home, "add", ".")
    git(home, "commit", "--message=First")
    return home


def prepare(home, sandbox, **arguments):
    return workspace.prepare("task-1", WORKTREE | arguments, str(home), str(home), Permissions(sandbox))


def test_a_worktree_leaves_the_parents_status_clean(home):
    made = prepare(home, "workspace-write")
    assert git(made["workspacePath"], "status", "--porcelain") == git(home, "status", "--porcelain") == ""


def test_a_repositorys_config_cannot_move_the_checkout(home, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    git(home, "config", "extensions.worktreeConfig", "true")
    git(home, "config", "core.worktree", str(elsewhere))
    prepare(home, "danger-full-access")
    assert list(elsewhere.iterdir()) == []
    assert (home / ".conductor/task-1/file.txt").read_text() == "one"


def test_a_sandboxed_caller_cannot_name_a_repository_below_its_own(home):
    git(home, "clone", ".", "nested")
    with pytest.raises(PreparationError, match="only the repository of your own directory"):
        prepare(home, "workspace-write", repoPath="nested")
    assert prepare(home, "danger-full-access", repoPath="nested")["originRepoPath"].endswith("nested")


def test_an_unknown_format_is_refused_by_name():
    Records(db := sqlite3.connect(":memory:", isolation_level=None))
    db.execute("UPDATE task_format SET format = 7")
    with pytest.raises(StartupError, match="task format 7"):
        Records(db)


def test_a_damaged_record_costs_one_task():
    records = Records(db := sqlite3.connect(":memory:", isolation_level=None))
    records.save(*(Task(id=name, title=name, creator="P", owner="P", operation_id=name) for name in "ab"))
    db.execute("UPDATE tasks SET record = ? WHERE id = 'a'", (b"\xff{",))
    assert [task.id for task in records.linked_to("P")] == ["b"]
