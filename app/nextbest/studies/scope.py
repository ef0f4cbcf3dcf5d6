"""A study inside a transaction: what every use case works on.

SQLAlchemy takes several times longer to build a statement than the database takes to run it. So
the statements of every ask and tell are constants, with placeholders that `StudyScope.run` fills.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, cast

import sqlalchemy as sa

from nextbest.errors import NotFoundError, brief
from nextbest.spec.fields import Setting
from nextbest.spec.revisions.past import UNKNOWN, Reader
from nextbest.spec.space import Settings
from nextbest.spec.study import STUDY_NAME
from nextbest.store.database import Database, Transaction
from nextbest.store.tables import Moment, studies, trials
from nextbest.studies.definition import Definition, definition_of

Row = sa.Row[*tuple[Any, ...]]
Select = sa.Select[*tuple[Any, ...]]

STUDY = sa.bindparam("study", type_=sa.String())
NOW = sa.bindparam("now", type_=Moment())
LIMIT = sa.bindparam("limit", type_=sa.Integer())
SETTINGS = trials.c["settings", "spec_revision"]

_READ = {key: sa.select(studies).where(studies.c[key] == STUDY) for key in ("id", "name")}
_CHANGE = {key: studies.update().where(studies.c[key] == STUDY).returning(studies) for key in _READ}
_LOCK = {key: _CHANGE[key].values(revision=studies.c.revision + 1) for key in _READ}


def rows_of(table: sa.Table, *columns: Any) -> Select:
    """One study's rows of `table`, as a statement for `StudyScope.run`."""
    return sa.select(*columns or [table]).where(table.c.study_id == STUDY)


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
    def spec_revision(self) -> int:
        return int(self.row.spec_revision)

    @cached_property
    def spec_key(self) -> int:
        return int(self.row.spec_key)

    @cached_property
    def definition(self) -> Definition:
        return definition_of(
            self.transaction.connection, self.id, self.spec_revision, self.spec_key
        )

    def definition_at(self, revision: int) -> Definition:
        if revision == self.spec_revision:
            return self.definition
        key = self.definition.past.keys[revision - 1]
        return definition_of(self.transaction.connection, self.id, revision, key)

    def configuration_of(self, trial: Row) -> dict[str, Setting]:
        """With the parameters of the spec that the trial was written under."""
        return self.definition_at(trial.spec_revision).space.configuration_of(trial.settings)

    def settings_of(self, trial: Row) -> Settings:
        """In the order of the present spec. The row must have the `SETTINGS` columns.

        Those of a trial that is `outside` may be values that the space lacks, or `UNKNOWN`.
        """
        if trial.spec_revision == self.spec_revision:
            return cast(Settings, trial.settings)
        return self._reader.read(self.configuration_of(trial), trial.spec_revision).settings

    def earlier_values_of(self, trial: Row) -> dict[str, Setting]:
        """Those that are known of the active parameters that it has no value of its own for."""
        space, past = self.definition.space, self.definition.past
        if trial.spec_revision == self.spec_revision or not past.earlier_values:
            return {}
        settings, _, supplied = self._reader.read(self.configuration_of(trial), trial.spec_revision)
        values = {name: space.setting_of(settings, name) for name in supplied}
        return {name: value for name, value in values.items() if value != UNKNOWN}

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self.definition.space.stated, self.definition.past)

    def execute(self, statement: sa.Executable, rows: Any = None) -> sa.CursorResult[Any]:
        return self.transaction.connection.execute(statement, rows)

    def run(self, statement: sa.Executable, /, **values: Any) -> sa.CursorResult[Any]:
        """Fills `STUDY` and the named placeholders. In an update, other names are columns."""
        return self.execute(statement, {"study": self.id, **values})

    def change(self, **values: Any) -> None:
        self.row = self.run(_CHANGE["id"], **values).one()


@contextmanager
def reading(database: Database, study: str | ById) -> Iterator[StudyScope]:
    with database.read() as transaction:
        yield StudyScope(database, transaction, _find(transaction, _READ, study))


@contextmanager
def writing(database: Database, study: str | ById) -> Iterator[StudyScope]:
    """Locks the study, so that its writes happen one after another."""
    with database.write(study) as transaction:
        yield StudyScope(database, transaction, _find(transaction, _LOCK, study))


def _find(transaction: Transaction, by: Mapping[str, sa.Executable], study: str | ById) -> Row:
    row = None
    if isinstance(study, ById):
        row = transaction.connection.execute(by["id"], {"study": study.id}).first()
    elif re.fullmatch(STUDY_NAME, study):
        row = transaction.connection.execute(by["name"], {"study": study}).first()
    if row is None:
        raise _not_found(study)
    return row


def _not_found(study: str | ById) -> NotFoundError:
    if isinstance(study, ById):
        return NotFoundError("study_not_found", "The study has been deleted.")
    return NotFoundError(
        "study_not_found",
        f"There is no study named {brief(study)}. `nextbest list` or GET /v1/studies lists them.",
    )
