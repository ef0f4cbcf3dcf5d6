"""A study inside a transaction: what every use case works on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from nextbest.errors import NotFoundError, brief
from nextbest.spec.study import STUDY_NAME
from nextbest.store.database import Database, Transaction
from nextbest.store.tables import studies
from nextbest.studies.definition import Definition, definition_of

Row = sa.Row[*tuple[Any, ...]]


@dataclass(frozen=True)
class ById:
    """Names a study in a way that a later study of the same name does not answer to."""

    id: str


@dataclass
class StudyScope:
    database: Database
    transaction: Transaction
    row: Row

    @property
    def id(self) -> str:
        return str(self.row.id)

    @cached_property
    def now(self) -> datetime:
        """One moment for the whole transaction, taken after any wait for the lock."""
        return self.database.now(self.transaction)

    @cached_property
    def definition(self) -> Definition:
        return definition_of(self.transaction.connection, self.id)

    def execute(self, statement: sa.Executable, rows: Any = None) -> sa.CursorResult[Any]:
        return self.transaction.connection.execute(statement, rows)

    def select(self, table: sa.Table, *columns: Any) -> sa.Select[*tuple[Any, ...]]:
        """This study's rows of `table`: the given columns, or all."""
        return sa.select(*columns or [table]).where(table.c.study_id == self.id)

    def change(self, **values: Any) -> None:
        update = studies.update().where(studies.c.id == self.id).values(values)
        self.row = self.execute(update.returning(studies)).one()


@contextmanager
def reading(database: Database, study: str | ById) -> Iterator[StudyScope]:
    with database.read() as transaction:
        row = transaction.connection.execute(sa.select(studies).where(_matches(study))).first()
        if row is None:
            raise _not_found(study)
        yield StudyScope(database, transaction, row)


@contextmanager
def writing(database: Database, study: str | ById) -> Iterator[StudyScope]:
    """Locks the study, so that its writes happen one after another."""
    lock = studies.update().where(_matches(study)).values(revision=studies.c.revision + 1)
    with database.write() as transaction:
        row = transaction.connection.execute(lock.returning(studies)).first()
        if row is None:
            raise _not_found(study)
        yield StudyScope(database, transaction, row)


def _matches(study: str | ById) -> sa.ColumnElement[bool]:
    if isinstance(study, ById):
        return studies.c.id == study.id
    return studies.c.name == study if re.fullmatch(STUDY_NAME, study) else sa.false()


def _not_found(study: str | ById) -> NotFoundError:
    if isinstance(study, ById):
        return NotFoundError("study_not_found", "The study has been deleted.")
    return NotFoundError(
        "study_not_found", f"There is no study named {brief(study)}. GET /v1/studies lists them."
    )
