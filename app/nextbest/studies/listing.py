"""Reading trials: one, a page, or the best."""

from dataclasses import dataclass

import sqlalchemy as sa

from nextbest.spec.replies import Best, BestEntry, Page, Trial, TrialStatus
from nextbest.store.database import Database
from nextbest.store.tables import trials
from nextbest.studies.records import find_trial, status_at, trial_reply
from nextbest.studies.scope import ById, StudyScope, reading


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


def list_trials(
    database: Database, name: str | ById, only: TrialFilter, limit: int, after: int
) -> Page[Trial]:
    with reading(database, name) as study:
        query = study.select(trials).where(trials.c.number > after, *only.conditions(study))
        rows = study.execute(query.order_by(trials.c.number).limit(limit + 1)).all()
        items = [trial_reply(study, row) for row in rows[:limit]]
    return Page[Trial](items=items, next=str(items[-1].number) if len(rows) > limit else None)


def find_best(database: Database, name: str) -> Best:
    """Of equal results, the earliest."""
    counted = trials.c.excluded == sa.false()
    with reading(database, name) as study:
        top = study.select(trials, sa.func.max(trials.c.score)).where(counted)
        score = study.execute(top).scalar_one()
        if score is None:
            return Best(best=[])
        winners = study.select(trials).where(counted, trials.c.score == score)
        row = study.execute(winners.order_by(trials.c.number).limit(1)).one()
        parameters = study.definition.space.configuration_at(row.point)
    return Best(best=[BestEntry(parameters=parameters, trial=row.number, metrics=row.metrics)])
