import json
import subprocess
import sys
from types import SimpleNamespace

import pytest


@pytest.fixture
def bridgespec(tmp_path):
    """Runs the command in an empty folder, and gives its status, output and JSON report."""

    def run(command, *words):
        report = tmp_path / "report.json"
        report.unlink(missing_ok=True)
        argv = [sys.executable, "-m", "bridgespec", command, "--json", report, *words]
        done = subprocess.run(list(map(str, argv)), cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert "Traceback" not in done.stdout + done.stderr
        found = json.loads(report.read_bytes()) if report.exists() else {"cases": [], "rules": []}
        return SimpleNamespace(
            status=done.returncode,
            output=done.stdout + done.stderr,
            cases={case["id"]: case for case in found["cases"]},
            rules=lambda verdict: {rule["id"] for rule in found["rules"] if rule["verdict"] == verdict},
        )

    return run
