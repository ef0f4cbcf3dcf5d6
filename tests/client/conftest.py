import subprocess
import sys
import textwrap
from contextlib import ExitStack

import pytest

from nextbest_client import Client
from tests.client.proxies import gateway
from tests.client.support import create_study


@pytest.fixture
def connect(server):
    """Makes clients of the shared server, and closes them after the test."""
    with ExitStack() as clients:
        yield lambda **options: clients.enter_context(Client(server.url, **options))


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture
def study(client, name):
    return create_study(client, name)


@pytest.fixture
def edits(server, monkeypatch):
    """The `edits` of a gateway at NEXTBEST_URL, for replies that are hard to bring about."""
    with gateway(server) as proxy:
        monkeypatch.setenv("NEXTBEST_URL", proxy.url)
        yield proxy.edits


@pytest.fixture
def start_script(tmp_path):
    """Starts Python scripts in process groups of their own, and kills those that are left."""
    with ExitStack() as scripts:

        def start(source, *arguments):
            script = subprocess.Popen(
                [sys.executable, "-u", "-c", textwrap.dedent(source), *arguments],
                cwd=tmp_path,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
            scripts.enter_context(script)
            scripts.callback(script.kill)
            return script

        yield start
