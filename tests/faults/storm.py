"""Runs clients against a cluster while faults strike it, and its specs change.

The seed fixes the faults and each client's choices. How they interleave is up to the machine.
"""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from random import Random

from tests.faults.cluster import Cluster
from tests.faults.ledger import Ledger
from tests.faults.revisions import revise
from tests.faults.simulator import PARAMETERS, Line, Simulator
from tests.support.api import RANDOM, StudyApi, connect

CLIENTS = 32
RANDOM_STUDIES = ["random-1", "random-2", "random-3", "random-4"]
MODEL_STUDIES = ["model-1", "model-2"]
MODEL_SHARE = 0.03
MAX_THINKING_SECONDS = 2
LONGEST_SECONDS = 3600
# The lanes run side by side, so a replica can fail while a worker or the database is down.
LANES = [
    [Cluster.kill_replica, Cluster.freeze_replica],
    [Cluster.kill_worker, Cluster.freeze_worker, Cluster.restart_postgres],
]


@dataclass
class Aftermath:
    ledger: Ledger
    studies: list
    faults: Counter
    dropped_replies: int
    takeover_seconds: list
    logs: str


def weather(programs, seed, trials, faults):
    """Goes on until `faults` have struck and at least `trials` results are acknowledged."""
    ledger, calm, abandoned = Ledger(), threading.Event(), threading.Event()
    deadline = time.monotonic() + LONGEST_SECONDS

    def work(simulator, random):
        while not (calm.is_set() and len(ledger.results) >= trials):
            if abandoned.wait(random.uniform(0, MAX_THINKING_SECONDS)):
                return
            assert time.monotonic() < deadline, "the run made too little progress"
            names = MODEL_STUDIES if random.random() < MODEL_SHARE else RANDOM_STUDIES
            simulator.work_on(random.choice(names))

    def strike(kinds, random):
        plan = [kinds[n % len(kinds)] for n in range(faults // len(LANES))]
        random.shuffle(plan)
        for fault in plan:
            if not abandoned.wait(random.uniform(0.2, 1)):
                fault(cluster, random)
        return Counter(fault.__name__ for fault in plan)

    def change_specs(line, random):
        while not calm.is_set() and not abandoned.wait(random.uniform(0.1, 1)):
            revise(line, ledger, random.choice([*ledger.specs]), random)

    with Cluster.running(programs) as cluster, connect(cluster.replicas[0].url) as http:
        studies = [StudyApi.create(http, name, PARAMETERS, seed=seed) for name in MODEL_STUDIES]
        for name in RANDOM_STUDIES:
            studies.append(StudyApi.create(http, name, PARAMETERS, seed=seed, algorithm=RANDOM))
        ledger.specs = {study.name: [PARAMETERS] for study in studies}
        ports = [replica.port for replica in cluster.replicas]
        simulators = [
            Simulator(n, Line(ports, Random(f"{seed} line {n}")), ledger, Random(f"{seed} {n}"))
            for n in range(CLIENTS)
        ]
        # Past the initial design, so that a short run reaches the model too.
        while not any(trial["origin"] == "model" for trial in ledger.handed_out()):
            assert len(ledger.asks) < 100, "the model never took over"
            simulators[0].work_on(MODEL_STUDIES[0])
        with ThreadPoolExecutor(CLIENTS + len(LANES) + 1) as pool:
            clients = [
                pool.submit(work, each, Random(f"{seed} pace {n}"))
                for n, each in enumerate(simulators)
            ]
            line = Line(ports, Random(f"{seed} line of changes"))
            clients.append(pool.submit(change_specs, line, Random(f"{seed} changes")))
            lanes = [
                pool.submit(strike, kinds, Random(f"{seed} lane {n}"))
                for n, kinds in enumerate(LANES)
            ]
            try:
                struck = sum((lane.result() for lane in lanes), Counter())
                calm.set()
                for client in clients:
                    client.result()
            finally:
                abandoned.set()
        return Aftermath(
            ledger,
            [study.trials(limit=1000) for study in studies],
            struck,
            sum(simulator.line.dropped for simulator in simulators),
            cluster.takeover_seconds(),
            "".join(part.log for part in (*cluster.replicas, *cluster.workers)),
        )
