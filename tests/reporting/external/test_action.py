"""The composite action and the example workflow."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.reporting.outcomes import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_bytes())
EXAMPLE = (ROOT / "docs" / "example-workflow.yml").read_text()
# actionlint reads an action's inputs and outputs, but not its steps, so those are linted as a workflow's.
STEPS_AS_A_WORKFLOW = {
    "on": {"workflow_call": {"inputs": {name: {"type": "string"} for name in ACTION["inputs"]}}},
    "jobs": {"action": {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}},
}


@pytest.mark.parametrize(
    ("workflow", "accepted"),
    [
        (EXAMPLE, True),
        (EXAMPLE.replace("OWNER/bridgespec@main", "./"), True),
        (EXAMPLE.replace("OWNER/bridgespec@main", "./").replace("args:", "arguments:"), False),
        (yaml.safe_dump(STEPS_AS_A_WORKFLOW), True),
    ],
    ids=["example", "example with this action", "a wrong input", "the action's steps"],
)
def test_actionlint(program, tmp_path, workflow, accepted):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".github" / "workflows").mkdir(parents=True)
    (tmp_path / ".github" / "workflows" / "ci.yml").write_text(workflow)
    shutil.copy(ROOT / "action.yml", tmp_path)
    linted = subprocess.run([program("actionlint")], cwd=tmp_path, capture_output=True, text=True)
    assert linted.returncode == (0 if accepted else 1), linted.stdout + linted.stderr


def test_the_run_step_writes_the_reports_and_the_verdict(program, tmp_path):
    environment = {
        **os.environ,
        "BRIDGESPEC_PYTHON": sys.executable,
        "BRIDGESPEC_ARGS": "--only 'replay/glm-*'",
        "BRIDGESPEC_REPORT_DIR": "my reports",
        "GITHUB_OUTPUT": "outputs",
    }
    script = ACTION["runs"]["steps"][-1]["run"]
    subprocess.run([program("bash"), "-e", "-c", script], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "outputs").read_text() == "verdict=pass\n"
    assert {path.name for path in (tmp_path / "my reports").iterdir()} == {"report.json", "junit.xml", "report.html"}
