"""Copying whole studies from one database to another."""

from itertools import zip_longest

import sqlalchemy as sa

from nextbest.errors import ConflictError
from nextbest.store.database import Database
from nextbest.store.tables import metadata, studies, trials
from nextbest.studies.scope import STUDY, StudyScope, reading, rows_of

BATCH_ROWS = 500


def study_names(database: Database) -> list[str]:
    with database.read() as transaction:
        return sorted(transaction.connection.scalars(sa.select(studies.c.name)))


def copy_study(source: Database, target: Database, name: str) -> bool:
    """All or nothing, with ids, keys and model state. False if the same copy is there already."""
    with reading(source, name) as study, target.write() as transaction:
        there = transaction.connection
        found = there.execute(sa.select(studies).where(studies.c.name == name)).first()
        if found == study.row and _has_same_trials(study, there):
            return False
        if found:
            raise ConflictError(
                "study_exists",
                f"The target has a study named {name} that is another study, or one of the two "
                "has changed since it was copied. Delete it there, or name the studies to copy.",
            )
        there.execute(studies.insert(), study.row._asdict())
        for table in metadata.sorted_tables:
            if "study_id" in table.c:
                for rows in study.run(rows_of(table)).partitions(BATCH_ROWS):
                    there.execute(table.insert(), [row._asdict() for row in rows])
        return True


def _has_same_trials(study: StudyScope, there: sa.Connection) -> bool:
    """Equal revisions prove nothing: both sides may have had as many writes since the copy."""
    query = rows_of(trials).order_by(trials.c.number).execution_options(yield_per=BATCH_ROWS)
    with study.run(query) as ours, there.execute(query, {STUDY.key: study.id}) as theirs:
        return all(mine == other for mine, other in zip_longest(ours, theirs))
