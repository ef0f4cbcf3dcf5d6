"""On PostgreSQL: frees the rounds that are lost, blocked or hung, so that no study waits."""

import faulthandler
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

import structlog
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Status
from procrastinate.manager import JobManager

from nextbest.store.postgres import PostgresDatabase
from nextbest.studies.scope import ById
from nextbest.worker.queue import STALLED_AFTER_SECONDS

log = structlog.get_logger()

BEAT_SECONDS = 0.5
GRACE_SECONDS = 5
# In the past on every clock, ours or the database's.
AT_ONCE = datetime(2000, 1, 1, tzinfo=UTC)
SILENT_SINCE_RESTART = (
    "SELECT id FROM procrastinate_workers WHERE last_heartbeat < pg_postmaster_start_time()"
)
GIVE_WAY = """
    SELECT pg_cancel_backend(pid) FROM pg_stat_activity
    WHERE pid = %(backend)s AND wait_event_type = 'Lock'
    AND query_start < now() - make_interval(secs => %(seconds)s)
    AND EXISTS (
        SELECT lock FROM procrastinate_jobs WHERE status = 'todo' AND queue_name = %(queue)s
        EXCEPT SELECT lock FROM procrastinate_jobs WHERE status = 'doing'
    )
"""


@dataclass(frozen=True)
class RoundInHand:
    job_id: int | None
    study_id: str
    started: float = field(default_factory=time.monotonic)


class Reaper:
    """Sends this worker's heartbeat, and frees its queue's rounds from workers that send none.

    Procrastinate's own heartbeat ends for good at its first error, and while a worker drains.
    """

    def __init__(
        self,
        manager: JobManager,
        database: PostgresDatabase,
        queue: str,
        in_hand: Callable[[], RoundInHand | None],
    ) -> None:
        self._manager = manager
        self._database = database
        self._queue = queue
        self._in_hand = in_hand
        self._last_beat = self._steady_since = time.monotonic()
        self._suspects: set[int | None] = set()

    async def tick(self, worker_id: int) -> None:
        try:
            await self._manager.update_heartbeat(worker_id)
            if time.monotonic() - self._last_beat > STALLED_AFTER_SECONDS - 2 * BEAT_SECONDS:
                # If it was the database that was away, the others need time to be heard again.
                self._steady_since = time.monotonic()
            self._last_beat = time.monotonic()
            await self._drop_own_leftovers(worker_id)
            if time.monotonic() - self._steady_since > 2 * BEAT_SECONDS:
                await self._free_stalled()
            await self._give_way()
        except ConnectorException:
            # An outage, or another worker freed the same job first. The next tick looks again.
            return

    async def _free_stalled(self) -> None:
        stalled = await self._manager.get_stalled_jobs(
            queue=self._queue, seconds_since_heartbeat=STALLED_AFTER_SECONDS
        )
        if not stalled:
            return
        cut_off = await self._manager.connector.execute_query_all_async(SILENT_SINCE_RESTART)
        for job in stalled:
            if job.worker_id is None or job.worker_id in {worker["id"] for worker in cut_off}:
                # Its worker signed off or lost the database, so the job is not to blame.
                # The sweep queues a new round.
                await self._manager.finish_job(job, Status.ABORTED, delete_job=True)
            else:
                await self._manager.retry_job(job, retry_at=AT_ONCE)

    async def _give_way(self) -> None:
        """Drops a round that waits for its study's lock while other studies wait for a worker.

        Whoever has the lock may be frozen. The sweep queues a new round once it is free.
        """
        in_hand = self._in_hand()
        backend = in_hand and self._database.writing_backends.get(ById(in_hand.study_id))
        if in_hand and backend:
            # Not before the wait has cost as much as the work that would be lost.
            seconds = max(BEAT_SECONDS, (time.monotonic() - in_hand.started) / 2)
            query = self._manager.connector.execute_query_all_async
            if await query(GIVE_WAY, queue=self._queue, backend=backend, seconds=seconds):
                log.warning("study is locked; serving others first", study_id=in_hand.study_id)

    async def _drop_own_leftovers(self, worker_id: int) -> None:
        """A job whose end could not be recorded would block its study for as long as we live."""
        doing = await self._manager.list_jobs_async(status="doing")
        in_hand = self._in_hand()
        running = in_hand.job_id if in_hand else None
        idle = [job for job in doing if job.worker_id == worker_id and job.id != running]
        # Twice in a row, because a job is `doing` for a moment before it starts and after it ends.
        suspects, self._suspects = self._suspects, {job.id for job in idle}
        for job in idle:
            if job.id in suspects:
                await self._manager.finish_job(job, Status.ABORTED, delete_job=True)


@contextmanager
def exiting_after(seconds: float) -> Iterator[None]:
    """Ends this process if the block hangs, and shows where. One thread may use it at a time."""
    timer = threading.Timer(seconds, _dump_stacks_and_exit, [seconds])
    timer.daemon = True
    timer.start()
    # For a hang that holds the GIL, and so stops the timer. It comes second because it reads
    # the stacks without the GIL, and crashes if a thread is changing its own just then.
    faulthandler.dump_traceback_later(seconds + GRACE_SECONDS, exit=True)
    try:
        yield
    finally:
        timer.cancel()
        faulthandler.cancel_dump_traceback_later()


def _dump_stacks_and_exit(seconds: float) -> None:
    log.error("a round has hung; exiting", seconds=seconds)
    faulthandler.dump_traceback()
    os._exit(1)
