"""Every test in this folder runs against a real server on each database."""

from functools import partial

import pytest

from tests.support.api import StudyApi, connect
from tests.support.server import Server


@pytest.fixture(scope="session")
def postgres_server(postgres):
    with Server(postgres.new_database()) as running:
        yield running


@pytest.fixture(scope="session")
def idle_sqlite_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("idle") / "studies.db", "--workers", "0") as running:
        yield running


@pytest.fixture(scope="session")
def idle_postgres_server(postgres):
    with Server(postgres.new_database(), "--workers", "0") as running:
        yield running


@pytest.fixture(scope="session", params=["server", "postgres_server"], ids=["sqlite", "postgres"])
def http(request):
    with connect(request.getfixturevalue(request.param).url) as client:
        yield client


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def idle_http(request):
    """A server with no worker, where an ask for a new configuration stays running."""
    with connect(request.getfixturevalue(f"idle_{request.param}_server").url) as client:
        yield client


@pytest.fixture
def create(http, name):
    return partial(StudyApi.create, http, name)


@pytest.fixture
def study(create):
    return create()


@pytest.fixture
def idle_study(idle_http, name):
    return StudyApi.create(idle_http, name)
