import pytest

from bridgespec.recording import Recording
from tests.codex.protocol import Protocol
from tests.codex.rig import BRIDGESPEC, CODEX, Codex


@pytest.fixture(scope="session")
def protocol(tmp_path_factory):
    rig = Codex(tmp_path_factory.mktemp("schema"))
    generated = rig.run(CODEX, "app-server", "generate-json-schema", "--experimental", "--out", str(rig.workspace))
    rig.close()
    assert generated.returncode == 0, generated.stderr
    return Protocol(rig.workspace)


@pytest.fixture
def codex(tmp_path, protocol):
    """The rig. Afterwards: the strict provider rejected nothing, and the broker's frames follow Codex's schema."""
    rig = Codex(tmp_path)
    yield rig
    rig.close()
    assert rig.models.objections == []
    if rig.recording.exists():
        assert list(protocol.faults(Recording(rig.recording), "bridge")) == []


@pytest.fixture
def checked(codex):
    """Afterwards, `bridgespec check` finds no broken MUST or SHOULD in what the broker did."""
    yield
    if codex.desktop:
        codex.desktop.close()
    if codex.recording.exists():
        verdict = codex.run(*BRIDGESPEC, "check", "--strict", str(codex.recording))
        assert verdict.returncode == 0, verdict.stdout + verdict.stderr
