"""The kinds of study, on SQLite. `tests/worker` and `test_stored_kinds.py` cover both databases."""

import re

import pytest

from tests.support.api import connect


@pytest.fixture(scope="session")
def http(server):
    with connect(server.url) as client:
        yield client


@pytest.fixture(autouse=True)
def models_do_not_fail(server):
    """The service answers without a model that fails, so only its log would tell."""
    start = len(server.log)
    yield
    log = server.log[start:]
    assert not re.findall(".*(?:without the model|fell back|job failed).*", log), log[-4000:]
