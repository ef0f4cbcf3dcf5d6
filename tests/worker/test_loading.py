"""What a real worker's libraries are set to while it computes."""

import json
import os
import sys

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
