"""Job rows: requests that wait for a worker, in order, and how they end."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Literal, Protocol

import sqlalchemy as sa

from nextbest import limits
from nextbest.store.database import Database
from nextbest.store.tables import jobs
from nextbest.studies import idempotency
from nextbest.studies.scope import LIMIT, STUDY, Row, StudyScope, rows_of

Kind = Literal["ask", "best", "plan", "insights", "prediction"]
UNHURRIED: tuple[Kind, ...] = ("insights", "prediction")
"""These are served only while no job of another kind waits."""

MAX_CRASHES = 3
EMPTY_JOBS_KEPT = timedelta(hours=1)

_THIS_JOB = jobs.c.id == sa.bindparam("job")
_OPEN = (
    rows_of(jobs, jobs.c.id, jobs.c.kind, jobs.c.count.label("size"), jobs.c.crashes, jobs.c.task)
    .where(jobs.c.status == "running")
    .order_by(jobs.c.position)
    .limit(LIMIT)
)
_OF_KIND = jobs.c.kind == sa.bindparam("kind")
_OPEN_OF_KIND = _OPEN.where(_OF_KIND)
_OPEN_IN_TURN = _OPEN.order_by(None).order_by(
    sa.or_(*(jobs.c.kind == kind for kind in UNHURRIED)), jobs.c.position
)
_INSERT = jobs.insert()
_OUTCOME = rows_of(jobs, jobs.c.status, jobs.c.outcome, jobs.c.discard_at).where(
    _THIS_JOB, _OF_KIND
)
_REQUEST = rows_of(jobs, jobs.c.request).where(_THIS_JOB)
_CHANGE = jobs.update().where(jobs.c.study_id == STUDY, _THIS_JOB)


class Workers(Protocol):
    """Whoever runs the jobs."""

    def wake(self, study: StudyScope) -> None:
        """Has the study's open jobs served once its transaction has committed."""

    def count_alive(self) -> int: ...


def add_job(
    study: StudyScope,
    job_id: str,
    kind: Kind,
    count: int = 0,
    task: int | None = None,
    **request: Any,
) -> None:
    """`count` is the number of trials that it asks for, and `task` the level of theirs."""
    row = {
        "id": job_id,
        "study_id": study.id,
        "position": study.row.revision,
        "kind": kind,
        "status": "running",
        "count": count,
        "task": task,
        "crashes": 0,
        "created_at": study.now,
        "request": request,
    }
    study.execute(_INSERT, row)


def find_job(study: StudyScope, job_id: str, kind: Kind) -> Row | None:
    return study.run(_OUTCOME, job=job_id, kind=kind).first()


def open_jobs(
    study: StudyScope, limit: int = limits.UNANSWERED_ASKS, kind: Kind | None = None
) -> Sequence[Row]:
    """In the order in which they are served, and without their requests, which may be large."""
    return study.run(_OPEN_OF_KIND if kind else _OPEN_IN_TURN, limit=limit, kind=kind).all()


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
    findings: dict[str, Any] | None = None,
    failure: str | None = None,
) -> None:
    """`numbers` are the trials that it handed out, and `findings` the rest of its outcome."""
    discard_at = None
    if not numbers:
        idempotency.forget(study, request_of(study, job_id).get("key"))
        discard_at = study.now + EMPTY_JOBS_KEPT
        study.execute(
            jobs.delete().where(jobs.c.study_id == study.id, jobs.c.discard_at < study.now)
        )
    study.run(
        _CHANGE,
        job=job_id,
        status="done" if failure is None else "failed",
        outcome={"numbers": list(numbers), "message": failure, **(findings or {})},
        request=None,
        discard_at=discard_at,
    )
    study.database.announce(study.transaction, job_id)


def record_crash(study: StudyScope) -> None:
    """Blames the first open job, so that one which always kills its worker is given up."""
    for job in open_jobs(study, limit=1):
        study.run(_CHANGE, job=job.id, crashes=job.crashes + 1)
        if job.crashes + 1 >= MAX_CRASHES:
            end_job(
                study,
                job.id,
                failure=f"A worker died or hung on this request {MAX_CRASHES} times. It may lack "
                "memory: see its log, then ask again, perhaps for fewer trials.",
            )
