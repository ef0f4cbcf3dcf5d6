"""A PostgreSQL database, which any number of processes can share."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime
from typing import cast

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import make_conninfo
from sqlalchemy.pool import ConnectionPoolEntry

from nextbest.errors import InvalidError, SetupError
from nextbest.store import queue_schema
from nextbest.store.database import JSON_CODEC, Database, Listener, Transaction
from nextbest.store.gates import Gates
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
POOL_CONNECTIONS = 16
# A frozen or cut-off process must not keep a study locked.
STALLED_WRITE_SECONDS = 10

_CLOCK = sa.select(sa.func.clock_timestamp(type_=Moment()))
_NOTIFY = sa.select(sa.func.pg_notify(CHANNEL, sa.bindparam("message", type_=sa.Text())))
# A client that falls silent inside a statement counts as active, and meets no timeout.
_EVICT_STALLED = sa.text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE datname = current_database() AND usename = current_user"
    " AND application_name = current_setting('application_name')"
    " AND backend_xid IS NOT NULL AND state = 'active' AND wait_event_type = 'Client'"
    " AND state_change < now() - make_interval(secs => :seconds)"
)


def _discard_if_read_only(driver: psycopg.Connection | None, entry: ConnectionPoolEntry) -> None:
    """Its session would stay so after the database has recovered, or another has taken over."""
    # PostgreSQL reports these unasked, from version 14 on.
    settings = ("default_transaction_read_only", "in_hot_standby")
    if driver and not driver.closed and "on" in map(driver.info.parameter_status, settings):
        entry.invalidate()


class PostgresDatabase(Database):
    def __init__(self, url: sa.URL) -> None:
        settings = {"application_name": "nextbest", **NETWORK_TIMEOUTS, **url.query}
        # Left to the database, it could be SQL_ASCII, for which psycopg gives bytes.
        settings["client_encoding"] = "UTF8"
        self.engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg", query=settings),
            # We begin transactions ourselves, with their settings in the same round trip.
            # Nothing is prepared: a plan made while a table was small would outlive its use.
            connect_args={"autocommit": True, "prepare_threshold": None},
            pool_size=POOL_CONNECTIONS,
            max_overflow=0,
            hide_parameters=True,
            **JSON_CODEC,
        )
        sa.event.listen(self.engine, "checkin", _discard_if_read_only)
        # Long enough to outwait one stalled write.
        patience = 1.5 * STALLED_WRITE_SECONDS
        # Writers rely on seeing what was committed while they waited for a study's lock.
        self._begin_write = (
            "BEGIN ISOLATION LEVEL READ COMMITTED;"
            f" SET LOCAL idle_in_transaction_session_timeout = '{STALLED_WRITE_SECONDS}s';"
            f" SET LOCAL lock_timeout = '{patience}s'"
        )
        # A study's writers queue here, and only the first in PostgreSQL. Otherwise they would
        # drain the pool, and if this process froze, each would hold the study in its turn.
        self._gates = Gates(2 * patience)
        self.writing_backends: dict[Hashable, int] = {}
        """The id of PostgreSQL's process, for each subject that is being written."""

    @property
    def conninfo(self) -> str:
        """For connections outside the pool. It holds the password."""
        _, settings = self.engine.dialect.create_connect_args(self.engine.url)
        return make_conninfo(**{key: value for key, value in settings.items() if key != "context"})

    def now(self, transaction: Transaction) -> datetime:
        return transaction.connection.execute(_CLOCK).scalar_one()

    def lock_schema(self, transaction: Transaction) -> None:
        transaction.connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
        lock = sa.func.pg_advisory_xact_lock(sa.literal(SCHEMA_LOCK, sa.BigInteger))
        transaction.connection.execute(sa.select(lock))

    def check_encoding(self, transaction: Transaction) -> None:
        encoding = transaction.connection.exec_driver_sql("SHOW server_encoding").scalar_one()
        if encoding != "UTF8":
            raise SetupError(
                f"The database {self.location} has the encoding {encoding}, and Nextbest needs "
                "UTF8. Make one with `createdb --encoding=UTF8 --template=template0 NAME`."
            )

    def migrate_queue(self, transaction: Transaction) -> bool:
        return queue_schema.migrate_queue(transaction.connection)

    def announce(self, transaction: Transaction, message: str) -> None:
        transaction.connection.execute(_NOTIFY, {"message": message})

    @contextmanager
    def listen(self, listener: Listener) -> Iterator[None]:
        stopping = threading.Event()
        threading.Thread(target=self._relay, args=(listener, stopping), daemon=True).start()
        try:
            yield
        finally:
            stopping.set()

    def _relay(self, listener: Listener, stopping: threading.Event) -> None:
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
        with self._begun("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY") as connection:
            yield connection

    @contextmanager
    def _writing(self, subject: Hashable) -> Iterator[sa.Connection]:
        gate = nullcontext() if subject is None else self._gates.passing(subject)
        with gate, self._begun(self._begin_write) as connection:
            driver = cast(psycopg.Connection, connection.connection.driver_connection)
            self.writing_backends[subject] = driver.info.backend_pid
            try:
                yield connection
                connection.commit()
            except sa.exc.DBAPIError as error:
                if isinstance(error.orig, psycopg.errors.ReadOnlySqlTransaction):
                    raise self.outage(error.orig) from error
                if isinstance(error.orig, psycopg.errors.UntranslatableCharacter):
                    message = "has a character that the database lacks, as its encoding is not UTF8"
                    raise InvalidError.at("body", message) from None
                if isinstance(error.orig, psycopg.errors.LockNotAvailable):
                    connection.rollback()
                    connection.execute(_EVICT_STALLED, {"seconds": STALLED_WRITE_SECONDS})
                raise
            finally:
                self.writing_backends.pop(subject, None)

    @contextmanager
    def _begun(self, begin: str) -> Iterator[sa.Connection]:
        """Beginning also shows whether a pooled connection is alive, which saves a ping."""
        with self.engine.connect() as connection:
            try:
                connection.exec_driver_sql(begin)
            except sa.exc.DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                # After a rollback, SQLAlchemy connects afresh.
                connection.rollback()
                connection.exec_driver_sql(begin)
            yield connection
