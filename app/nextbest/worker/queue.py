"""The queues on PostgreSQL, one for each lane, as those who add to them see them.

A Procrastinate job means no more than "give this study a round in this lane". The requests
themselves are in our own table, so a job that is lost or repeated costs time and nothing else.
"""

from contextlib import suppress
from datetime import timedelta

import procrastinate
import sqlalchemy as sa

from nextbest.errors import NotFoundError
from nextbest.store.database import Database
from nextbest.store.tables import jobs
from nextbest.studies.jobs import ANALYSES, SEARCH, Lane, is_open_in
from nextbest.studies.scope import ById, StudyScope, writing

TASK = "nextbest.round"
QUEUE_NAMES = {SEARCH: "default", ANALYSES: "analyses"}
STALLED_AFTER_SECONDS = 2.5
# Procrastinate does not record which queue a worker serves, so an analyst's id is negative.
REGISTER_ANALYST = """
    INSERT INTO procrastinate_workers (id) OVERRIDING SYSTEM VALUE
    VALUES (-nextval(pg_get_serial_sequence('procrastinate_workers', 'id'))) RETURNING id
"""

_rounds = sa.table("procrastinate_jobs", sa.column("lock", sa.Text), sa.column("status"))
_workers = sa.table("procrastinate_workers", sa.column("id"), sa.column("last_heartbeat"))
# A literal, because the column is an enum, and Procrastinate's index on it is partial.
_is_waiting = sa.text("procrastinate_jobs.status = 'todo'")
_HAS_ROUND_WAITING = sa.select(
    sa.exists().where(_rounds.c.lock == sa.bindparam("lock"), _is_waiting)
)


class Queues:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Never opened: each job is deferred on the connection of the write that needs it.
        self._app = procrastinate.App(connector=procrastinate.SyncPsycopgConnector())

    def wake(self, study: StudyScope, lane: Lane = SEARCH) -> None:
        """The study's lock orders its enqueues, which Procrastinate's own lock relies on."""
        lock = _lock_prefix(lane) + study.id
        # Not `queueing_lock`: a stalled round could not be retried while another one waits.
        if study.execute(_HAS_ROUND_WAITING, {"lock": lock}).scalar():
            return
        connection = study.transaction.connection.connection.driver_connection
        try:
            self._app.configure_task(
                TASK, queue=QUEUE_NAMES[lane], lock=lock, connection=connection
            ).defer(study_id=study.id)
        except procrastinate.exceptions.ConnectorException as error:
            raise self._database.outage(error.__cause__) from error

    def count_alive(self) -> int:
        """Without the analysts, which answer no ask."""
        recently = sa.func.now() - timedelta(seconds=STALLED_AFTER_SECONDS)
        alive = _workers.c.id > 0, _workers.c.last_heartbeat > recently
        with self._database.read() as transaction:
            count = sa.select(sa.func.count()).where(*alive)
            return transaction.connection.execute(count).scalar_one()

    def sweep(self, lane: Lane) -> None:
        """Wakes the studies with open jobs and no round to come: after an outage, or a copy."""
        has_round = sa.exists().where(_rounds.c.lock == _lock_prefix(lane) + jobs.c.study_id)
        query = sa.select(jobs.c.study_id).where(is_open_in(lane), ~has_round)
        with self._database.read() as transaction:
            forgotten = transaction.connection.scalars(query.distinct()).all()
        for study_id in forgotten:
            with suppress(NotFoundError), writing(self._database, ById(study_id)) as study:
                self.wake(study, lane)


def _lock_prefix(lane: Lane) -> str:
    """Procrastinate's locks span its queues, and a study's lanes must not wait for each other."""
    return f"{QUEUE_NAMES[lane]}:"
