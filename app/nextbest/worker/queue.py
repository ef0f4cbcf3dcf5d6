"""The queue on PostgreSQL, as those who add to it see it.

A Procrastinate job means no more than "give this study a round". The asks themselves are in our
own table, so a job that is lost or repeated costs time and nothing else.
"""

from datetime import timedelta

import procrastinate
import sqlalchemy as sa

from nextbest.store.database import Database
from nextbest.store.tables import jobs
from nextbest.studies.jobs import SEARCH, is_open_in
from nextbest.studies.scope import StudyScope

TASK = "nextbest.round"
LOCK_PREFIX = "study:"
STALLED_AFTER_SECONDS = 2.5

_rounds = sa.table("procrastinate_jobs", sa.column("lock", sa.Text), sa.column("status"))
_workers = sa.table("procrastinate_workers", sa.column("last_heartbeat"))
# A literal, because the column is an enum, and Procrastinate's index on it is partial.
_is_waiting = sa.text("procrastinate_jobs.status = 'todo'")
_HAS_ROUND_WAITING = sa.select(
    sa.exists().where(_rounds.c.lock == sa.bindparam("lock"), _is_waiting)
)


class Queue:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Never opened: each job is deferred on the connection of the write that needs it.
        self._app = procrastinate.App(connector=procrastinate.SyncPsycopgConnector())

    def wake(self, study: StudyScope) -> None:
        """The study's lock orders its enqueues, which Procrastinate's own lock relies on."""
        lock = LOCK_PREFIX + study.id
        if study.execute(_HAS_ROUND_WAITING, {"lock": lock}).scalar():
            return
        connection = study.transaction.connection.connection.driver_connection
        try:
            self._app.configure_task(TASK, lock=lock, connection=connection).defer(
                study_id=study.id
            )
        except procrastinate.exceptions.ConnectorException as error:
            raise self._database.outage(error.__cause__) from error

    def count_alive(self) -> int:
        recently = sa.func.now() - timedelta(seconds=STALLED_AFTER_SECONDS)
        alive = sa.select(sa.func.count()).where(_workers.c.last_heartbeat > recently)
        with self._database.read() as transaction:
            return transaction.connection.execute(alive).scalar_one()

    def forgotten_studies(self) -> list[str]:
        """Those with open asks and no round to come: after an outage, or a copy from SQLite."""
        has_round = sa.exists().where(_rounds.c.lock == LOCK_PREFIX + jobs.c.study_id)
        query = sa.select(jobs.c.study_id).where(is_open_in(SEARCH), ~has_round)
        with self._database.read() as transaction:
            return list(transaction.connection.scalars(query.distinct()))
