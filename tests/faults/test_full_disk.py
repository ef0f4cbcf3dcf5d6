"""The database and the server's log run out of room together."""

import errno
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import psutil
import pytest

from tests.support.api import RANDOM, StudyApi, connect, expect, problem, tilts
from tests.support.postgres import Postgres
from tests.support.processes import wait_until
from tests.support.server import Server

# Rows that need new pages, whatever room the old ones have left.
BULKY = [{"parameters": tilts(), "value": -99, "metadata": {"n": list(range(5_000))}}] * 10


@pytest.fixture
def small_disk():
    with tempfile.TemporaryDirectory(prefix="nextbest-disk-") as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=96m", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("this user may not mount a tmpfs")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    def fill(file):
        for _ in range(100):
            file.write(bytes(2**20))

    ballast = disk / "ballast"
    with ballast.open("wb", buffering=0) as file, pytest.raises(OSError, match="space") as full:
        fill(file)
    assert full.value.errno == errno.ENOSPC
    yield
    ballast.unlink()


@contextmanager
def unable_to_write_files(server):
    process = psutil.Process(server.process.pid)
    before = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, before[1]))
    yield
    process.rlimit(psutil.RLIMIT_FSIZE, before)


def ride_out(server, shortage):
    with connect(server.url) as http:
        study = StudyApi.create(http, "s", algorithm=RANDOM)
        study.run(3)
        pending = study.ask(20)["trials"]
        best = study.best()
        with shortage():
            refusal = study.post("/trials", key="bulky", trials=BULKY)
            assert problem(refusal, 503)["code"] == "database_unavailable"
            # Small writes may still fit. Each has to happen whole or not at all.
            statuses = [study.act(trial, "tell", value=-100).status_code for trial in pending]
            assert set(statuses) <= {200, 503}
            assert study.post("/ask", key="ask", wait=1).status_code in (200, 202, 503)
            stored = [study.trial(trial)["status"] == "complete" for trial in pending]
            assert stored == [status == 200 for status in statuses]
            assert study.best() == best
            expect(http.get("/healthz"))

        assert len(study.ask(key="ask")["trials"]) == 1
        study.add(*BULKY, key="bulky")
        for trial in pending:
            study.tell(trial, -100)
        assert study.counts() == {"complete": 3 + len(pending) + len(BULKY), "pending": 1}
        expect(http.get("/v1/studies", headers={"X-Request-ID": "room-again"}))
        wait_until(lambda: "room-again" in server.log)


def assert_intact(path):
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_sqlite_refuses_writes_on_a_full_disk_and_resumes_undamaged(small_disk):
    with Server(small_disk / "studies.db", log_under=small_disk) as server:
        ride_out(server, partial(filled, small_disk))
    assert_intact(server.database)


@pytest.mark.skipif(not psutil.LINUX, reason="sets the limits of another process")
def test_sqlite_refuses_writes_past_a_file_size_limit_and_resumes_undamaged(tmp_path):
    with Server(tmp_path / "studies.db") as server:
        ride_out(server, partial(unable_to_write_files, server))
    assert_intact(server.database)


def test_postgresql_refuses_writes_on_a_full_disk_and_resumes(postgres, small_disk):
    with (
        Postgres(postgres.programs, under=small_disk) as cramped,
        Server(cramped.new_database(), log_under=small_disk) as server,
    ):
        ride_out(server, partial(filled, small_disk))
