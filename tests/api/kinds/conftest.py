"""The kinds of study, on SQLite. `tests/worker` and `test_stored_kinds.py` cover both databases."""

import pytest

from tests.support.api import connect


@pytest.fixture(scope="session")
def http(server):
    with connect(server.url) as client:
        yield client
