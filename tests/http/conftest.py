import sys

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
