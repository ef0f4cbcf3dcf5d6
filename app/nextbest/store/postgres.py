"""A PostgreSQL database, which any number of processes can share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import make_conninfo

from nextbest.store import queue_schema
from nextbest.store.database import Database, JobListener, Transaction
from nextbest.store.tables import Moment

CHANNEL = "nextbest_jobs"
SCHEMA_LOCK = int.from_bytes(b"nextbest")
# Left to the system, a server that vanishes from the network is noticed only after hours.
NETWORK_TIMEOUTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
}
# A frozen or cut-off process must not keep a study locked.
WRITE_TIMEOUTS = (
    "SELECT set_config('idle_in_transaction_session_timeout', '10s', true),"
    " set_config('lock_timeout', '30s', true)"
)


class PostgresDatabase(Database):
    def __init__(self, url: sa.URL) -> None:
        self.engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg", query={**NETWORK_TIMEOUTS, **url.query}),
            # Writers rely on seeing what was committed while they waited for a study's lock.
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            pool_size=10,
            max_overflow=10,
            hide_parameters=True,
        )

    @property
    def conninfo(self) -> str:
        """For connections outside the pool. It holds the password."""
        _, settings = self.engine.dialect.create_connect_args(self.engine.url)
        return make_conninfo(**{key: value for key, value in settings.items() if key != "context"})

    def now(self, transaction: Transaction) -> datetime:
        clock = sa.func.clock_timestamp(type_=Moment())
        return transaction.connection.execute(sa.select(clock)).scalar_one()

    def lock_schema(self, transaction: Transaction) -> None:
        transaction.connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
        lock = sa.func.pg_advisory_xact_lock(sa.literal(SCHEMA_LOCK, sa.BigInteger))
        transaction.connection.execute(sa.select(lock))

    def migrate_queue(self, transaction: Transaction) -> bool:
        return queue_schema.migrate_queue(transaction.connection)

    def announce(self, transaction: Transaction, job_id: str) -> None:
        transaction.connection.execute(sa.select(sa.func.pg_notify(CHANNEL, job_id)))

    @contextmanager
    def listen(self, listener: JobListener) -> Iterator[None]:
        stopping = threading.Event()
        threading.Thread(target=self._relay, args=(listener, stopping), daemon=True).start()
        try:
            yield
        finally:
            stopping.set()

    def _relay(self, listener: JobListener, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                with psycopg.connect(self.conninfo, autocommit=True) as connection:
                    connection.execute(f"LISTEN {CHANNEL}")
                    while not stopping.is_set():
                        for notification in connection.notifies(timeout=1):
                            if not stopping.is_set():
                                listener(notification.payload)
            except psycopg.Error:
                stopping.wait(1)

    @contextmanager
    def _reading(self) -> Iterator[sa.Connection]:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield connection

    @contextmanager
    def _writing(self) -> Iterator[sa.Connection]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql(WRITE_TIMEOUTS)
            yield connection
