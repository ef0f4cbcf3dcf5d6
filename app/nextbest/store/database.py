"""Transactions, with the same guarantees on every database."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import datetime

import pydantic_core
import sqlalchemy as sa
import structlog

from nextbest.errors import UnavailableError

log = structlog.get_logger()

Listener = Callable[[str], None]

to_json = json.JSONEncoder(separators=(",", ":")).encode
JSON_CODEC = {"json_serializer": to_json, "json_deserializer": pydantic_core.from_json}
"""Options of an engine: most of a large study is JSON, so that is compact and quickly read."""


@dataclass
class Transaction:
    connection: sa.Connection
    after_commit: list[Callable[[], None]] = field(default_factory=list)


class Database(ABC):
    engine: sa.Engine

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """Sees one consistent state, and blocks nobody."""
        with self._outages_reported(), self._reading() as connection:
            yield Transaction(connection)

    @contextmanager
    def write(self, subject: Hashable = None) -> Iterator[Transaction]:
        """What was written is on disk once the block has ended without an exception.

        `subject` names what the write is going to lock, so that rivals can queue for it cheaply.
        """
        with self._outages_reported(), self._writing(subject) as connection:
            transaction = Transaction(connection)
            yield transaction
        for callback in transaction.after_commit:
            callback()

    def ping(self) -> None:
        with self.read() as transaction:
            transaction.connection.exec_driver_sql("SELECT 1")

    def close(self) -> None:
        self.engine.dispose()

    @property
    def location(self) -> str:
        """Where the database is, fit for a log: a URL's query can hold a password too."""
        return self.engine.url.set(query={}).render_as_string(hide_password=True)

    @abstractmethod
    def now(self, transaction: Transaction) -> datetime:
        """The time on the one clock that all processes share."""

    @abstractmethod
    def lock_schema(self, transaction: Transaction) -> None:
        """Keeps every other migration out until this write ends."""

    @abstractmethod
    def check_encoding(self, transaction: Transaction) -> None:
        """Raises `SetupError` unless it stores all of Unicode."""

    @abstractmethod
    def migrate_queue(self, transaction: Transaction) -> bool:
        """Brings the job queue's own tables up to date. True if anything changed."""

    @abstractmethod
    def announce(self, transaction: Transaction, message: str) -> None:
        """Tells the listeners when the write commits: the id of a job that has ended, or the name
        of a study that may have."""

    @abstractmethod
    def listen(self, listener: Listener) -> AbstractContextManager[None]:
        """Calls `listener`, on any thread, with each announcement. Some may be missed."""

    @abstractmethod
    def _reading(self) -> AbstractContextManager[sa.Connection]: ...

    @abstractmethod
    def _writing(self, subject: Hashable) -> AbstractContextManager[sa.Connection]: ...

    @contextmanager
    def _outages_reported(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            if isinstance(error, sa.exc.OperationalError) or error.connection_invalidated:
                raise self.outage(error.orig) from error
            raise
        except (sa.exc.TimeoutError, OSError) as error:
            raise self.outage(error) from error

    @staticmethod
    def outage(cause: BaseException | None) -> UnavailableError:
        log.warning("database unavailable", cause=str(cause))
        return UnavailableError(
            "database_unavailable",
            "The database is unreachable, busy, read-only or out of disk space. "
            "Send the request again.",
        )
