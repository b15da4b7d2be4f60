import shutil

import pytest


@pytest.fixture(scope="session")
def program():
    """A missing program is a failure, not a skip: these tests are run only where they were asked for."""

    def find(*names):
        return next(filter(None, map(shutil.which, names)), None) or pytest.fail(f"{names[0]} is not on PATH")

    return find
