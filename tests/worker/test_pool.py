"""A pool's real processes, with a child that needs no torch."""

import os

import psutil
import pytest

from nextbest.errors import UnavailableError
from nextbest.worker import pool
from nextbest.worker.contract import WorkerDiedError
from nextbest.worker.settings import WorkerSettings
from tests.support.processes import is_gone, wait_until


def answer_with_pid(pipe, _settings):
    pipe.send("ready")
    while pipe.recv():
        pipe.send(os.getpid())


@pytest.fixture
def process():
    analysts = pool.ProcessPool(
        1, WorkerSettings("cpu", 1, "info"), answer_with_pid, on_demand=True
    )
    with analysts.running():
        yield analysts.processes[0]
    with pytest.raises(UnavailableError, match="stopping"):
        analysts.processes[0].compute("job")


def test_a_process_on_demand_starts_with_a_job_and_ends_when_idle(process, monkeypatch):
    assert not process.is_ready
    first = psutil.Process(process.compute("job"))
    assert process.compute("job") == first.pid
    monkeypatch.setattr(pool, "MAX_IDLE_SECONDS", 0)
    wait_until(lambda: is_gone(first))
    assert process.compute("job") != first.pid


@pytest.mark.parametrize("size", [1, 2**24], ids=["small", "more than the pipe holds"])
def test_a_process_that_hangs_on_a_job_is_killed(process, monkeypatch, size):
    frozen = psutil.Process(process.compute("job"))
    frozen.suspend()
    monkeypatch.setattr(pool, "MAX_ROUND_SECONDS", 0.1)
    with pytest.raises(WorkerDiedError):
        process.compute(bytes(size))
    assert is_gone(frozen)
