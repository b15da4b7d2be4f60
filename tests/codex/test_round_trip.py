"""Record the reference on the real engine, check the file, and replay it."""

import json

import pytest

from tests.codex.chains import REASONING, deepseek_chain, glm_chain, protected_correction
from tests.codex.rig import BRIDGESPEC


def verdicts(codex, command, recording):
    report = codex.folder / "report.json"
    done = codex.run(*BRIDGESPEC, command, "--strict", "--json", str(report), str(recording))
    assert done.returncode == 0, done.stdout + done.stderr
    return {rule["id"]: rule["verdict"] for rule in json.loads(report.read_bytes())["rules"]}


@pytest.mark.parametrize("options", [[], ["--keep-texts"], ["--verbatim"]], ids=["scrubbed", "texts", "verbatim"])
def test_record_check_replay(codex, options):
    recording = codex.folder / "live.jsonl"
    codex.start(codex.broker_command(record=["--out", str(recording), *options]))
    token = glm_chain(codex)
    codex.restart()
    deepseek_chain(codex)
    protected_correction(codex)
    codex.desktop.close()

    stored = recording.read_text(encoding="utf-8") + recording.with_name("live.jsonl.key").read_text("latin-1")
    assert (token in stored) == bool(options)
    for private in (REASONING, codex.folder.name):
        assert (private in stored) == (options == ["--verbatim"])
    for command in ("check", "run"):
        found = verdicts(codex, command, recording)
        assert {found[rule] for rule in ("REPLY-1", "REPLY-2", "PROT-1", "PROT-7", "IDENT-4", "EVENT-6")} == {"pass"}
