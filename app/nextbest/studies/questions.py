"""Questions about a study that may need a worker. The job of each is also its cache."""

import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Generic, TypeVar

from nextbest import limits
from nextbest.errors import BusyError, GivenUpError
from nextbest.spec.replies import Reply
from nextbest.store.database import Database
from nextbest.store.tables import jobs
from nextbest.studies.jobs import (
    ANALYSES,
    REPLIES_KEPT,
    SEARCH,
    Kind,
    Workers,
    add_job,
    end_job,
    find_job,
    open_jobs,
    results_revision,
)
from nextbest.studies.scope import Row, StudyScope, reading, writing
from nextbest.studies.trials.records import Fields, digest_of

View = TypeVar("View", bound=Reply)

FAILURES = {
    "best": ("ranking_failed", "The results could not be ranked."),
    "plan": ("plan_failed", "The plan could not be made."),
    "insights": ("insights_failed", "The insights could not be computed."),
    "prediction": ("prediction_failed", "The prediction could not be made."),
}
LIMITED = {"plan": "plans", "insights": "insights", "prediction": "predictions"}
"""The kinds whose open jobs are counted, with their plurals."""


@dataclass(frozen=True)
class Question(Generic[View]):
    kind: Kind
    reply_type: type[View]
    look: Callable[[StudyScope], View | Fields]
    """The reply, if it needs no worker. Otherwise what to ask of one."""


@dataclass(frozen=True)
class QuestionState(Generic[View]):
    reply: View | None
    """None while its job is running."""
    job_id: str = ""

    @property
    def status(self) -> str:
        """One that is "dropped" has to be asked for again."""
        return "done" if self.reply else "running" if self.job_id else "dropped"


def pose_question(
    database: Database, workers: Workers, name: str, question: Question[View]
) -> QuestionState[View]:
    """Covers every result that is stored by now."""
    with reading(database, name) as study:
        if isinstance(known := _known(study, question), QuestionState):
            return known
    with writing(database, name) as study:
        if isinstance(known := _known(study, question), QuestionState):
            return known
        if question.kind in LIMITED:
            _check_queue_length(study, question.kind)
        job_id = _job_id(study, question.kind, known)
        # An earlier try may have failed.
        study.execute(jobs.delete().where(jobs.c.id == job_id))
        add_job(study, job_id, question.kind, **known)
        workers.wake(study, ANALYSES if question.kind in ANALYSES else SEARCH)
        return QuestionState(None, job_id)


def question_state(
    database: Database, name: str, question: Question[View], job_id: str
) -> QuestionState[View]:
    with reading(database, name) as study:
        job = find_job(study, job_id, question.kind)
        return QuestionState(None) if job is None else _state_from(question, job_id, job)


def drop_questions(study: StudyScope) -> None:
    """Made or waited for, they are about a spec that no longer holds."""
    ended = jobs.delete().where(jobs.c.study_id == study.id, jobs.c.kind.in_(FAILURES))
    for job_id in study.execute(ended.returning(jobs.c.id)).scalars().all():
        study.database.announce(study.transaction, job_id)


def answer_questions(study: StudyScope, kind: Kind, job_ids: Collection[str], reply: Reply) -> None:
    findings = {"reply": reply.model_dump()}
    for job in open_jobs(study, (kind,)):
        if job.id in job_ids:
            end_job(study, job.id, findings=findings, kept=REPLIES_KEPT)


def _known(study: StudyScope, question: Question[View]) -> QuestionState[View] | Fields:
    """Its state, or else the request of the job that it lacks."""
    seen = question.look(study)
    if not isinstance(seen, dict):
        return QuestionState(seen)
    job_id = _job_id(study, question.kind, seen)
    job = find_job(study, job_id, question.kind)
    # A failure stands for a while, or callers who keep asking could keep killing workers.
    if job is None or (job.status == "failed" and job.discard_at < study.now):
        return seen
    return _state_from(question, job_id, job)


def _job_id(study: StudyScope, kind: Kind, request: Fields) -> str:
    """The same until the spec or a result changes, so that one job serves all callers."""
    revisions = study.spec_revision, results_revision(study)
    return str(uuid.uuid5(uuid.UUID(study.id), digest_of([kind, revisions, request])))


def _state_from(question: Question[View], job_id: str, job: Row) -> QuestionState[View]:
    if job.status == "running":
        return QuestionState(None, job_id)
    if job.status == "failed":
        code, summary = FAILURES[question.kind]
        raise GivenUpError(
            code,
            f"{summary} {job.outcome['message']} "
            "It is tried again after the next result, or in an hour.",
        )
    return QuestionState(question.reply_type.model_validate(job.outcome["reply"]))


def _check_queue_length(study: StudyScope, kind: Kind) -> None:
    """Each may take a round of its own."""
    most, plural = limits.UNANSWERED_QUESTIONS, LIMITED[kind]
    if len(open_jobs(study, (kind,), most)) == most:
        raise BusyError(
            f"too_many_{plural}",
            f"The limit is {most} unanswered {plural} a study. Wait for those.",
        )
