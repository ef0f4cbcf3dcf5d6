"""Job rows: requests that wait for a worker, in order, and how they end."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cache
from typing import Any, Literal, Protocol

import sqlalchemy as sa

from nextbest import limits
from nextbest.store.database import Database
from nextbest.store.tables import jobs
from nextbest.studies import idempotency
from nextbest.studies.mirror import latest_result
from nextbest.studies.scope import LIMIT, NOW, STUDY, Row, Select, StudyScope, rows_of
from nextbest.studies.trials.records import digest_of

Kind = Literal["ask", "best", "plan", "insights", "prediction"]
Lane = tuple[Kind, ...]
"""Kinds of job that are served in one order. No lane waits for another."""
SEARCH: Lane = ("ask", "best")
ANALYSES: Lane = ("plan", "insights", "prediction")

MAX_CRASHES = 3
EMPTY_JOBS_KEPT = timedelta(hours=1)
REPLIES_KEPT = timedelta(minutes=1)
"""Long enough for whoever waits for one. They can be large, and every result outdates them."""

_THIS_JOB = jobs.c.id == sa.bindparam("job")
_INSERT = jobs.insert()
_OUTCOME = rows_of(jobs, jobs.c.status, jobs.c.outcome, jobs.c.discard_at).where(
    _THIS_JOB, jobs.c.kind == sa.bindparam("kind")
)
_REQUEST = rows_of(jobs, jobs.c.request).where(_THIS_JOB)
_CHANGE = jobs.update().where(jobs.c.study_id == STUDY, _THIS_JOB)
# These are few, so they stay for as long as they are up to date.
_STILL_CACHED = sa.and_(
    jobs.c.kind.in_(["best", "insights"]),
    jobs.c.status == "done",
    jobs.c.position > sa.bindparam("since"),
)
_DISCARD = jobs.delete().where(jobs.c.study_id == STUDY, jobs.c.discard_at < NOW, ~_STILL_CACHED)


class Workers(Protocol):
    """Whoever serves the jobs."""

    def wake(self, study: StudyScope, lane: Lane = SEARCH) -> None:
        """Has the study's lane served once its transaction has committed."""

    def count_alive(self) -> int: ...


def is_open_in(lane: Lane) -> sa.ColumnElement[bool]:
    return sa.and_(jobs.c.status == "running", sa.or_(*(jobs.c.kind == kind for kind in lane)))


@cache
def _open_in(lane: Lane) -> Select:
    columns = (
        jobs.c.id,
        jobs.c.kind,
        jobs.c.count.label("size"),
        *jobs.c["crashes", "task", "fixed"],
    )
    return rows_of(jobs, *columns).where(is_open_in(lane)).order_by(jobs.c.position).limit(LIMIT)


def add_job(
    study: StudyScope,
    job_id: str,
    kind: Kind,
    count: int = 0,
    task: str | None = None,
    **request: Any,
) -> None:
    """`count` is the number of trials that it asks for, and `task` that of those or of a plan."""
    row = {
        "id": job_id,
        "study_id": study.id,
        "position": study.row.revision,
        "kind": kind,
        "status": "running",
        "count": count,
        "task": task,
        "fixed": digest_of(request["fixed"]) if request.get("fixed") else None,
        "crashes": 0,
        "created_at": study.now,
        "request": request,
    }
    study.execute(_INSERT, row)


def find_job(study: StudyScope, job_id: str, kind: Kind) -> Row | None:
    return study.run(_OUTCOME, job=job_id, kind=kind).first()


def open_jobs(study: StudyScope, lane: Lane, limit: int = limits.UNANSWERED_ASKS) -> Sequence[Row]:
    """In the order in which they are served, and without their requests, which may be large."""
    return study.run(_open_in(lane), limit=limit).all()


def studies_with_open_jobs(database: Database, lane: Lane) -> Sequence[str]:
    query = sa.select(jobs.c.study_id).where(is_open_in(lane)).distinct()
    with database.read() as transaction:
        return transaction.connection.scalars(query).all()


def results_revision(study: StudyScope) -> int:
    """The study's revision when a result was last told, excluded or restored."""
    latest = latest_result(study)
    return int(latest.revision) if latest else 0


def request_of(study: StudyScope, job_id: str) -> dict[str, Any]:
    return dict(study.run(_REQUEST, job=job_id).scalar_one())


def end_job(
    study: StudyScope,
    job_id: str,
    numbers: Sequence[int] = (),
    findings: dict[str, Any] | None = None,
    failure: str | None = None,
    kept: timedelta = EMPTY_JOBS_KEPT,
) -> None:
    """`numbers` are the trials that it handed out, and `findings` the rest of its outcome.

    One that handed out none is `kept` for a while only.
    """
    discard_at = None
    if not numbers:
        idempotency.forget(study, request_of(study, job_id).get("key"))
        discard_at = study.now + kept
        study.run(_DISCARD, now=study.now, since=results_revision(study))
    study.run(
        _CHANGE,
        job=job_id,
        status="done" if failure is None else "failed",
        outcome={"numbers": list(numbers), "message": failure, **(findings or {})},
        request=None,
        discard_at=discard_at,
    )
    study.database.announce(study.transaction, job_id)


def record_crash(study: StudyScope, lane: Lane) -> None:
    """Blames the first open job, so that one which always kills its worker is given up."""
    for job in open_jobs(study, lane, limit=1):
        study.run(_CHANGE, job=job.id, crashes=job.crashes + 1)
        if job.crashes + 1 >= MAX_CRASHES:
            advice = ", then ask again, perhaps for fewer trials" if job.kind == "ask" else ""
            failure = (
                f"A worker died or hung on this request {MAX_CRASHES} times. It may lack memory: "
                f"see its log{advice}."
            )
            end_job(study, job.id, failure=failure)
