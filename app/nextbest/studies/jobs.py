"""Job rows: requests that wait for a worker, in order, and how they end."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Protocol

import sqlalchemy as sa

from nextbest import limits
from nextbest.store.database import Database
from nextbest.store.tables import jobs
from nextbest.studies import idempotency
from nextbest.studies.scope import LIMIT, STUDY, Row, StudyScope, rows_of

MOST_CRASHES = 3
EMPTY_JOBS_KEPT = timedelta(hours=1)

THIS_JOB = jobs.c.id == sa.bindparam("job")
_OPEN = (
    rows_of(jobs, jobs.c.id, jobs.c.count.label("size"), jobs.c.crashes)
    .where(jobs.c.status == "running")
    .order_by(jobs.c.position)
    .limit(LIMIT)
)
_REQUEST = rows_of(jobs, jobs.c.request).where(THIS_JOB)
_CHANGE = jobs.update().where(jobs.c.study_id == STUDY, THIS_JOB)


class Workers(Protocol):
    """Whoever runs the jobs."""

    def wake(self, study: StudyScope) -> None:
        """Has the study's open jobs served once its transaction has committed."""

    def count_alive(self) -> int: ...


def open_jobs(study: StudyScope, limit: int = limits.UNANSWERED_ASKS) -> Sequence[Row]:
    """Oldest first, and without their requests, which may be large."""
    return study.run(_OPEN, limit=limit).all()


def studies_with_open_jobs(database: Database) -> Sequence[str]:
    query = sa.select(jobs.c.study_id).where(jobs.c.status == "running").distinct()
    with database.read() as transaction:
        return transaction.connection.scalars(query).all()


def request_of(study: StudyScope, job_id: str) -> dict[str, Any]:
    return dict(study.run(_REQUEST, job=job_id).scalar_one())


def end_job(
    study: StudyScope,
    job_id: str,
    numbers: Sequence[int] = (),
    reason: str | None = None,
    failure: str | None = None,
) -> None:
    discard_at = None
    if not numbers:
        idempotency.forget(study, request_of(study, job_id)["key"])
        discard_at = study.now + EMPTY_JOBS_KEPT
        study.execute(
            jobs.delete().where(jobs.c.study_id == study.id, jobs.c.discard_at < study.now)
        )
    study.run(
        _CHANGE,
        job=job_id,
        status="done" if failure is None else "failed",
        outcome={"numbers": list(numbers), "reason": reason, "message": failure},
        request=None,
        discard_at=discard_at,
    )
    study.database.announce(study.transaction, job_id)


def record_crash(study: StudyScope) -> None:
    """Blames the oldest open job, so that one which always kills its worker is given up."""
    for job in open_jobs(study, limit=1):
        study.run(_CHANGE, job=job.id, crashes=job.crashes + 1)
        if job.crashes + 1 >= MOST_CRASHES:
            end_job(
                study,
                job.id,
                failure=f"A worker died or hung on this ask {MOST_CRASHES} times. It may lack "
                "memory: see its log, then ask again, perhaps for fewer trials.",
            )
