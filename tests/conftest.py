import gc
import logging
import os
import uuid
from contextlib import closing

import pytest
from threadpoolctl import threadpool_limits

from nextbest.store.location import open_database
from nextbest.store.migrations import migrate
from tests.support.postgres import Postgres, find_programs
from tests.support.programs import missing
from tests.support.server import Server

# A developer's own settings must not reach the servers and clients under test.
for variable in [name for name in os.environ if name.startswith("NEXTBEST_")]:
    del os.environ[variable]


def pytest_collection_finish():
    # The modules stay, and each full collection would walk them all.
    gc.freeze()
    # For the mathematics that tests run in this process. Workers must see to it themselves.
    threadpool_limits(1)


@pytest.fixture(autouse=True)
def _leave_no_log_handler():
    """A command that runs in this process logs to a stream that is closed when it ends."""
    yield
    for handler in [each for each in logging.root.handlers if type(each) is logging.StreamHandler]:
        logging.root.removeHandler(handler)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server") / "studies.db") as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    programs = find_programs()
    if programs is None:
        missing("PostgreSQL (pg_ctl)")
    with Postgres(programs) as running:
        yield running


@pytest.fixture
def postgres_url(postgres):
    url = postgres.new_database()
    yield url
    postgres.drop_database(url)


@pytest.fixture(params=["sqlite", "postgres"])
def empty_database(request, tmp_path):
    """What `--database` takes, for a database of each kind with nothing in it."""
    if request.param == "sqlite":
        return str(tmp_path / "studies.db")
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def database(empty_database):
    with closing(open_database(empty_database)) as opened:
        migrate(opened)
        yield opened


@pytest.fixture
def name():
    return f"study-{uuid.uuid4().hex[:12]}"
