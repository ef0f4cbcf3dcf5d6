"""Figures about the whole service, for monitoring."""

from dataclasses import dataclass

import sqlalchemy as sa

from nextbest.optimize.contract import Answer
from nextbest.spec.replies import TrialStatus
from nextbest.store.database import Database
from nextbest.store.tables import jobs, worker_totals
from nextbest.studies.scope import StudyScope
from nextbest.studies.trials.records import count_by_status

_TOTALS = worker_totals.c["fits", "fit_seconds", "fallbacks"]
_ADD = (
    worker_totals.update()
    .where(worker_totals.c.id == sa.bindparam("worker"))
    .values({total: total + sa.bindparam(f"added_{total.name}") for total in _TOTALS})
)


@dataclass(frozen=True)
class Activity:
    trials: dict[TrialStatus, int]
    open_jobs: int
    fits: int
    fit_seconds: float
    fallbacks: int


def add_to_totals(study: StudyScope, worker_id: str, answer: Answer) -> None:
    amounts = {
        "fits": int(answer.fit_seconds > 0),
        "fit_seconds": answer.fit_seconds,
        "fallbacks": sum(suggestion.origin == "fallback" for suggestion in answer.suggestions),
    }
    if not any(amounts.values()):
        return
    added = {f"added_{name}": amount for name, amount in amounts.items()}
    if not study.execute(_ADD, {"worker": worker_id, **added}).rowcount:
        study.execute(worker_totals.insert().values(id=worker_id, **amounts))


def read_activity(database: Database) -> Activity:
    with database.read() as transaction:
        execute = transaction.connection.execute
        counts = count_by_status(transaction.connection, database.now(transaction))
        open_jobs = execute(sa.select(sa.func.count()).where(jobs.c.status == "running"))
        fits, seconds, fallbacks = execute(sa.select(*map(sa.func.sum, _TOTALS))).one()
        return Activity(
            counts, open_jobs.scalar_one(), int(fits or 0), seconds or 0.0, int(fallbacks or 0)
        )
