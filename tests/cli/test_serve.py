import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from nextbest.store.location import open_database
from nextbest.studies.jobs import SEARCH, studies_with_open_jobs
from tests.support.api import StudyApi, connect, expect, problem
from tests.support.processes import NEXTBEST, has_torch, is_gone, wait_until
from tests.support.server import Server


def refusal(folder, *arguments, **variables):
    finished = subprocess.run(
        [*NEXTBEST, "serve", *arguments],
        cwd=folder,
        env=os.environ | {"NEXTBEST_PORT": "0"} | variables,
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert finished.returncode == 1
    assert "Traceback" not in finished.stderr
    return finished.stderr


def test_only_the_workers_load_torch(server, name):
    with connect(server.url) as http:
        StudyApi.create(http, name).run(14)
    assert server.workers()
    assert not has_torch(psutil.Process(server.process.pid))


def test_listening_beyond_loopback_is_refused_without_a_token(tmp_path):
    assert "token" in refusal(tmp_path, NEXTBEST_HOST="0.0.0.0")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--database", "missing/studies.db"], "does not exist"),
        (["--database", "sqlite://"], "in memory"),
        (["--database", "mysql://u:hunter2@localhost/x"], "mysql databases are not supported"),
        (["--database", "postgresql://u:hunter2@/x?host=/dev/null"], "cannot be used"),
        (["--database", "postgresql://u:a@hunter2@/x"], "%40"),
        (["--database", "postgresql:/u:hunter2@localhost/x"], "cannot be read"),
        (["--database", "host=localhost password=hunter2"], "cannot be read"),
        (["--database", "notes.txt"], "not a database"),
        (["--device", "abacus"], "abacus"),
    ],
)
def test_a_wrong_setting_is_explained(tmp_path, arguments, words):
    (tmp_path / "notes.txt").write_text("These are not the tables you are looking for.\n" * 9)
    message = refusal(tmp_path, *arguments)
    assert words in message
    assert "hunter2" not in message


def test_a_port_in_use_is_explained(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal(tmp_path, "--port", str(taken.getsockname()[1]))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_workers_do_not_outlive_their_server(tmp_path, stop):
    with Server(tmp_path / "studies.db") as server:
        children = server.children()
        assert server.workers()
        server.process.send_signal(stop)
        server.process.wait()
        wait_until(lambda: all(map(is_gone, children)))
        assert "Traceback" not in server.log


def test_a_server_that_stops_answers_its_waiting_asks_with_202(tmp_path):
    with (
        Server(tmp_path / "studies.db", "--workers", "0") as server,
        connect(server.url) as http,
        ThreadPoolExecutor() as pool,
    ):
        study = StudyApi.create(http, "s")
        waiting = pool.submit(study.post, "/ask", wait=120)
        with closing(open_database(server.database)) as database:
            wait_until(lambda: studies_with_open_jobs(database, SEARCH))
        server.stop()
        expect(waiting.result(), 202)


@pytest.mark.parametrize(
    "header", ["Forwarded", "X-Forwarded-For", "x-forwarded-prefix", "X-Real-IP", "Via"]
)
def test_a_server_without_tokens_refuses_whatever_a_proxy_has_marked(server, header):
    with connect(server.url, headers={header: "192.0.2.7"}) as http:
        assert "token create" in problem(http.get("/v1/studies"), 403)["detail"]
