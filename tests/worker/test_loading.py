"""Which libraries a process loads, and what a worker's are set to while it computes."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.api import StudyApi, connect
from tests.support.server import Server
from tests.support.worker import Worker

REPORTING_WORKER = """
import json, sys
from threadpoolctl import threadpool_info
from nextbest.worker import rounds

def report_and_supply(*arguments, supply=rounds._supply):
    from torch._native.common_utils import check_native_jit_disabled

    pools = [(pool["user_api"], pool["num_threads"]) for pool in threadpool_info()]
    print("REPORT", json.dumps([pools, check_native_jit_disabled()]), file=sys.stderr)
    return supply(*arguments)

rounds._supply = report_and_supply
from nextbest.cli.main import app
app()
"""


def test_a_worker_keeps_to_its_threads_and_needs_no_compiler(postgres_url, monkeypatch):
    for variable in [name for name in os.environ if name.endswith("_NUM_THREADS")]:
        monkeypatch.delenv(variable)
    program = [sys.executable, "-c", REPORTING_WORKER]
    with (
        Worker(postgres_url, "--threads", "1", program=program) as worker,
        Server(postgres_url, "--workers", "0") as server,
        connect(server.url) as http,
    ):
        StudyApi.create(http, "s").ask_one()
        pools, compiles_nothing = json.loads(worker.log.partition("REPORT")[2].splitlines()[0])
    assert {tuple(pool) for pool in pools} == {("blas", 1), ("openmp", 1)}
    assert compiles_nothing


COLD_WORKER = """
import sys
import numpy as np
from nextbest.optimize.contract import Axis, History, Options, Problem, Request
from nextbest.worker.contract import Snapshot
from nextbest.worker.pool import load_computer
from nextbest.worker.settings import WorkerSettings

compute = load_computer(WorkerSettings("cpu", 1, "error", starts_cold=True))
nothing = History(np.zeros((0, 3), int), np.zeros(0, np.int8), np.zeros((0, 1)), np.zeros(0, bool))
problem = Problem((Axis(9, ordered=True),) * 3, None, Options(initial_trials=5), seed=0)
assert compute(Snapshot("s", "ask", [], problem, Request(nothing, 2, 0, None))).suggestions
"""


@pytest.mark.parametrize(
    ("program", "unneeded"),
    [
        (COLD_WORKER, "gpytorch networkx scipy.sparse scipy.special sqlalchemy pydantic"),
        ("import nextbest.api.server", "alembic httpx psycopg scipy.sparse scipy.special torch"),
        ("import nextbest_client.commands.ask", "nextbest_client.tables psutil"),
    ],
    ids=["a design", "the server", "an ask"],
)
def test_the_first_trial_waits_for_no_library_that_it_does_not_need(program, unneeded):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{program}\nimport sys; print(*sys.modules)"], text=True
    )
    assert not set(unneeded.split()) & set(loaded.split())
