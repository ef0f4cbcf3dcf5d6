"""Reading trials: one, or many in constant memory."""

from collections.abc import Generator
from dataclasses import dataclass

import sqlalchemy as sa

from nextbest.spec.replies import Trial, TrialStatus
from nextbest.store.database import Database
from nextbest.store.tables import trials
from nextbest.studies.scope import ById, StudyScope, reading, rows_of
from nextbest.studies.trials.records import find_trial, status_at, trial_reply

# Few, because one trial can take megabytes.
FETCHED_ROWS = 16


@dataclass(frozen=True)
class TrialFilter:
    status: TrialStatus | None = None
    worker: str | None = None

    def conditions(self, study: StudyScope) -> list[sa.ColumnElement[bool]]:
        conditions = []
        if self.status is not None:
            conditions.append(status_at(study.now) == self.status)
        if self.worker is not None:
            conditions.append(trials.c.worker == self.worker)
        return conditions


def read_trial(database: Database, name: str, reference: str) -> Trial:
    with reading(database, name) as study:
        return trial_reply(study, find_trial(study, reference))


def each_trial(
    database: Database, name: str | ById, only: TrialFilter, after: int, limit: int
) -> Generator[Trial, None, None]:
    """By number, from one transaction, which lasts until the generator ends or is closed."""
    with reading(database, name) as study:
        query = rows_of(trials).where(trials.c.number > after, *only.conditions(study))
        query = query.order_by(trials.c.number).limit(limit)
        with study.run(query.execution_options(yield_per=FETCHED_ROWS)) as rows:
            yield from (trial_reply(study, row) for row in rows)
