"""A database in one SQLite file."""

import sqlite3
import stat
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from nextbest.store.database import JSON_CODEC, Database, Listener, Transaction
from nextbest.store.gates import Gates

BUSY_SECONDS = 30
OWNER_ONLY = 0o600


def make_durable(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    # On macOS, a plain fsync leaves the data in the drive's cache.
    connection.execute("PRAGMA fullfsync = ON")


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    make_durable(connection)
    connection.execute("PRAGMA foreign_keys = ON")


def _create(path: Path, mode: int) -> None:
    """An existing file is not even opened: closing it would drop this process's locks on it."""
    with suppress(FileExistsError):
        path.touch(mode, exist_ok=False)
        # Whatever the umask, on file systems that have modes.
        with suppress(OSError):
            path.chmod(mode)


class _ProcessLock:
    """A lock between processes, for one thread at a time: a transaction on an empty database.

    That works wherever SQLite does, and keeps its file open, so it takes only microseconds.
    """

    def __init__(self, database: Path) -> None:
        self._database = database
        self._path = Path(f"{database}-lock")
        self._connection: sqlite3.Connection | None = None

    def __enter__(self) -> None:
        try:
            if self._connection is None:
                # With the database's own mode, as SQLite makes its -wal and -shm.
                _create(self._path, stat.S_IMODE(self._database.stat().st_mode))
                self._connection = sqlite3.connect(
                    self._path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
                )
                # So that the lock needs no room on the disk.
                self._connection.execute("PRAGMA journal_mode = MEMORY")
            self._connection.execute("BEGIN IMMEDIATE")
        except sqlite3.Error as error:
            raise OSError(f"{self._path}: {error}") from error

    def __exit__(self, *_exception: object) -> None:
        if self._connection:
            self._connection.rollback()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


class SqliteDatabase(Database):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)),
            # We begin transactions ourselves: the driver would do so only at the first write,
            # after the reads that the write depends on.
            connect_args={"isolation_level": None, "timeout": BUSY_SECONDS},
            pool_size=16,
            max_overflow=-1,
            hide_parameters=True,
            **JSON_CODEC,
        )
        sa.event.listen(self.engine, "connect", _configure)
        # Writers queue here and not in SQLite's busy handler, which sleeps and keeps no order.
        self._gates = Gates(BUSY_SECONDS)
        # SQLite before 3.51.3 can corrupt the log when one connection writes while another
        # checkpoints. A checkpoint is part of a commit, so this lock keeps the two apart.
        self._process_lock = _ProcessLock(path)
        self._logs_ahead = False
        self._listeners: list[Listener] = []

    def close(self) -> None:
        with self._gates.passing(self.path):
            self._process_lock.close()
        super().close()

    def now(self, transaction: Transaction) -> datetime:
        return datetime.now(UTC)

    def lock_schema(self, transaction: Transaction) -> None:
        """A write already has the whole file to itself."""

    def check_encoding(self, transaction: Transaction) -> None:
        """SQLite has Unicode only."""

    def migrate_queue(self, transaction: Transaction) -> bool:
        """The queue is in the server's memory."""
        return False

    def announce(self, transaction: Transaction, message: str) -> None:
        transaction.after_commit.extend(partial(each, message) for each in self._listeners)

    @contextmanager
    def listen(self, listener: Listener) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    @contextmanager
    def _reading(self) -> Iterator[sa.Connection]:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def _writing(self, subject: Hashable) -> Iterator[sa.Connection]:
        if not self._logs_ahead:
            # SQLite would let everyone read it.
            _create(self.path, OWNER_ONLY)
        with self._gates.passing(self.path), self._process_lock, self.engine.begin() as connection:
            if not self._logs_ahead:
                # Under the lock, because two connections that switch at once get SQLITE_BUSY.
                connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()
                self._logs_ahead = True
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
