"""Clients that ask for large replies, and then read them slowly or never."""

import socket
import sys
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection, IncompleteRead

import pytest

from tests.api.test_memory import MIB, CappedServer, copy_the_only_trial, listed_numbers
from tests.support.api import StudyApi, connect
from tests.support.processes import nextbest_with, wait_until
from tests.support.server import Server

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit and /proc")

PAGE = "/v1/studies/s/trials?limit=1000"
DROPPED = "dropped a client"


@pytest.fixture(scope="module")
def large_study(tmp_path_factory):
    """Its trials are 20 MB, which is more than a page."""
    database = tmp_path_factory.mktemp("large") / "studies.db"
    values = ["v" * 250_000, "w"]
    with Server(database, "--workers", "0") as server, connect(server.url) as http:
        study = StudyApi.create(http, "s", [{"name": "x", "type": "ordinal", "values": values}])
        study.add({"parameters": {"x": values[0]}})
    copy_the_only_trial(str(database), 80)
    return database


def request(server, path, stack):
    connection = stack.enter_context(closing(HTTPConnection("127.0.0.1", server.port)))
    connection.connect()
    connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
    connection.request("GET", path)
    return connection


def test_stalled_readers_take_bounded_memory_and_shut_nobody_out(large_study):
    def stall():
        stalled = [request(server, PAGE, stack) for _ in range(45)]
        for connection in stalled:
            stack.enter_context(connection.getresponse())
        assert list(listed_numbers(StudyApi(http, "s"))) == list(range(1, 81))

    with ExitStack() as stack:
        server = stack.enter_context(Server(large_study, "--workers", "0"))
        http = stack.enter_context(connect(server.url))
        growth = CappedServer(server, http).growth_during(stall)
    print(f"45 stalled readers raised the server's peak by {growth / MIB:.0f} MiB.")
    # The pages alone are 720 MiB.
    assert growth < 300 * MIB


def test_replies_that_cannot_be_cut_short_are_dropped_once_they_fill_the_outbox(tmp_path):
    values = [f"{n}{'v' * 900_000}" for n in range(20)]
    patient = nextbest_with("nextbest.api.outbox", STALLED_SECONDS=3600)
    with ExitStack() as stack:
        server = stack.enter_context(Server(tmp_path / "a.db", "--workers", "0", program=patient))
        http = stack.enter_context(connect(server.url))
        StudyApi.create(http, "s", [{"name": "x", "type": "ordinal", "values": values}])
        for _ in range(10):
            request(server, "/v1/studies/s", stack)
        # Three of these replies fit.
        wait_until(lambda: server.log.count(DROPPED) >= 7)


def test_a_reader_is_dropped_when_it_stops_but_not_for_being_slow(large_study):
    impatient = nextbest_with("nextbest.api.outbox", STALLED_SECONDS=2.0)
    with ExitStack() as stack:
        server = stack.enter_context(Server(large_study, "--workers", "0", program=impatient))
        stalled = [request(server, path, stack) for path in (PAGE, f"{PAGE}&format=csv")]
        with request(server, PAGE, stack).getresponse() as slow:
            while chunk := slow.read(2**18):
                last = chunk
                time.sleep(0.05)
        assert last.endswith(b"}")
        wait_until(lambda: server.log.count(DROPPED) == len(stalled))
        for connection in stalled:
            with connection.getresponse() as reply, pytest.raises(IncompleteRead):
                reply.read()
