import pytest

from tests.codex.rig import Codex


@pytest.fixture
def codex(tmp_path):
    rig = Codex(tmp_path)
    yield rig
    rig.close()
