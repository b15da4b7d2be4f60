"""`bridgespec fuzz --url`, and Schemathesis within it."""

import json
import re

from bridgespec.cli import main
from bridgespec.http.generated import run_schemathesis
from bridgespec.live.target import Target
from bridgespec.reporting.terminal import describe_case
from tests.http.servers import TOKEN, answering


def test_the_reference_survives_every_phase_and_no_proxy_is_used(url, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with answering(lambda _: (502, {}, "")) as (proxy, asked):
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        status = main(["fuzz", "--url", url, "--seed", "1", "--sequences", "40", "--strict", "--json", "report.json"])
    assert (status, asked) == (0, []), capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == ["report.json"]
    *sequences, generated = json.loads((tmp_path / "report.json").read_text(encoding="utf-8"))["cases"]
    assert {case["verdict"] for case in sequences} == {"pass"}
    assert {"HTTP-1", "HTTP-4", "CALL-3", "CALL-4", "PROT-1"} <= set(generated["exercised"])
    assert re.search(
        r"\d examples, .*\d coverage, .*\d fuzzing, .*\d stateful\. .* served [1-9]", generated["notes"][0]
    )


def test_a_sixth_field_in_a_protected_call_is_caught(every_bridge):
    result = run_schemathesis(Target(url=f"{every_bridge}/astra-tolerates-wait"), seed=1, examples=1, timeout=10)
    assert {finding.rule for finding in result.findings} == {"PROT-1"}, describe_case(result)
    assert "wait_ms" in result.findings[0].frames[0].detail["body"]["arguments"]
    assert TOKEN not in describe_case(result)
