"""Two replicas and two workers on one PostgreSQL, and the faults that can befall them."""

import json
import signal
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

from tests.support.postgres import Postgres
from tests.support.processes import wait_until
from tests.support.server import Server
from tests.support.worker import Worker

# Some freezes outlast a worker's heartbeat (3 s), and some the hold on a study's lock (10 s).
FREEZE_SECONDS = (0.5, 1, 1, 2, 4, 4, 4, 11)
TAKEOVER_SECONDS = 5
ROUND_STARTED = "round started"
# Loading torch is slow on a crowded machine.
START_SECONDS = 300


class Cluster:
    """Each fault returns once the part that it hit is back."""

    def __init__(self, postgres, replicas, workers):
        self.postgres = postgres
        self.replicas = replicas
        self.workers = workers
        self._interrupted = []

    @classmethod
    @contextmanager
    def running(cls, programs):
        with ExitStack() as stack:
            postgres = stack.enter_context(Postgres(programs))
            url = postgres.new_database()
            workers = [Worker(url, "--device", "cpu", "--log-level", "debug") for _ in range(2)]
            replicas = [Server(url, "--workers", "0", "--log-level", "warning") for _ in range(2)]
            for part in (*workers, *replicas):
                stack.enter_context(part)
            for worker in workers:
                _wait_until_loaded(worker, 0)
            yield cls(postgres, replicas, workers)

    def kill_replica(self, random):
        replica = random.choice(self.replicas)
        replica.kill()
        # As a supervisor would: a replica that finds no database exits.
        wait_until(replica.try_start, START_SECONDS)

    def freeze_replica(self, random):
        with random.choice(self.replicas).frozen():
            time.sleep(random.choice(FREEZE_SECONDS))

    def kill_worker(self, random):
        worker = random.choice(self.workers)
        ask_id = _freeze_in_a_round(worker)
        self._interrupted.append((ask_id, datetime.now(UTC)))
        due = time.monotonic() + TAKEOVER_SECONDS
        worker.kill()
        starts = worker.starts
        worker.start()
        _wait_until_loaded(worker, starts)
        # The next fault may stop PostgreSQL, without which nothing can be taken over.
        time.sleep(max(0, due - time.monotonic()))

    def freeze_worker(self, random):
        worker = random.choice(self.workers)
        _freeze_in_a_round(worker)
        time.sleep(random.choice(FREEZE_SECONDS))
        worker.process.send_signal(signal.SIGCONT)

    def restart_postgres(self, random):
        self.postgres.stop()
        time.sleep(random.uniform(0, 1))
        self.postgres.start()
        # Time to reconnect, so that the next fault finds work going on.
        time.sleep(2)

    def takeover_seconds(self):
        """From each kill in mid-round to the start of the next round that had the same ask."""
        lines = [line for worker in self.workers for line in worker.log.splitlines()]
        rounds = [json.loads(line) for line in lines if ROUND_STARTED in line]
        seconds = []
        for ask_id, killed_at in self._interrupted:
            starts = [
                datetime.fromisoformat(r["timestamp"]) for r in rounds if ask_id in r["job_ids"]
            ]
            if later := [start for start in starts if start > killed_at]:
                seconds.append((min(later) - killed_at).total_seconds())
        return seconds


def _wait_until_loaded(worker, earlier_starts):
    def is_loaded():
        if worker.process.poll() is not None:
            print(f"A worker exited as it started: {worker.last_line}")
            worker.start()
        return worker.starts > earlier_starts

    wait_until(is_loaded, START_SECONDS)


def _freeze_in_a_round(worker):
    """The round's oldest ask. None if the worker had to be frozen between rounds."""
    for _ in range(300):
        if ROUND_STARTED in (line := worker.last_line):
            worker.process.send_signal(signal.SIGSTOP)
            if worker.last_line == line:
                return json.loads(line)["job_ids"][0]
            worker.process.send_signal(signal.SIGCONT)
        time.sleep(0.005)
    worker.process.send_signal(signal.SIGSTOP)
    return None
