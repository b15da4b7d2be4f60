import sys
from pathlib import Path

import pytest

from tests.http.servers import TOKEN, serving


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("BRIDGESPEC_TOKEN", TOKEN)


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    """One long-lived reference server."""
    with serving([sys.executable, "-m", "bridgespec_broker"], tmp_path_factory.mktemp("home")) as (address, _):
        yield address


@pytest.fixture(scope="session")
def every_bridge(tmp_path_factory):
    launcher = [sys.executable, str(Path(__file__).with_name("every_bridge.py"))]
    with serving(launcher, tmp_path_factory.mktemp("home")) as (address, _):
        yield address
