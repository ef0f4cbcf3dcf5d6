"""The kinds of study, on SQLite. `tests/worker` and `test_stored_kinds.py` cover both databases."""

import re
from functools import partial

import pytest

from tests.support.api import StudyApi, connect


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


@pytest.fixture
def create(http, name):
    """Seeded, so that what the model makes of a study is the same in every run."""
    return partial(StudyApi.create, http, name, seed=0)
