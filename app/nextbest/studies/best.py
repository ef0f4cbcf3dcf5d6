"""The best configuration: the highest result or, in a noisy study, the one a worker believes in."""

import uuid
from dataclasses import dataclass

import sqlalchemy as sa

from nextbest.errors import GivenUpError, NotFoundError
from nextbest.optimize.contract import Recommendation
from nextbest.spec.replies import Best, BestEntry
from nextbest.store.database import Database
from nextbest.store.tables import jobs, trials
from nextbest.studies.jobs import Workers, add_job, end_job, find_job, open_jobs
from nextbest.studies.records import FINISHED, Values, estimates_of, find_trial
from nextbest.studies.scope import Row, StudyScope, reading, writing


@dataclass(frozen=True)
class Ranking:
    """`best` is None while the job that ranks the results is still running."""

    best: Best | None
    job_id: str = ""

    @property
    def status(self) -> str:
        return "done" if self.best else "running"


def find_best(database: Database, workers: Workers, name: str) -> Ranking:
    """Covers every result that is stored by now."""
    with reading(database, name) as study:
        if known := _known_ranking(study):
            return known
    with writing(database, name) as study:
        if known := _known_ranking(study):
            return known
        job_id = _ranking_id(study)
        # An earlier try may have failed.
        study.execute(jobs.delete().where(jobs.c.id == job_id))
        add_job(study, job_id, "best")
        workers.wake(study)
        return Ranking(None, job_id)


def read_ranking(database: Database, name: str, job_id: str) -> Ranking:
    with reading(database, name) as study:
        job = find_job(study, job_id, "best")
        if job is None:
            raise NotFoundError("study_not_found", "The study has been deleted.")
        return _ranking_from(study, job_id, job)


def end_rankings(study: StudyScope, job_ids: list[str], chosen: Recommendation | None) -> None:
    outcome: Values = {"trial": None}
    if chosen and chosen.row is not None:
        outcome = {"trial": chosen.row + 1, "predicted": estimates_of(study, chosen.predictions)}
    for job in open_jobs(study, kind="best"):
        if job.id in job_ids:
            end_job(study, job.id, findings=outcome)


def _known_ranking(study: StudyScope) -> Ranking | None:
    highest = _highest_result(study)
    if highest is None or not study.definition.spec.noisy:
        return Ranking(_reply(study, highest))
    job_id = _ranking_id(study)
    job = find_job(study, job_id, "best")
    # A failure stands for a while, or callers who keep asking could keep killing workers.
    if job is None or (job.status == "failed" and job.discard_at < study.now):
        return None
    return _ranking_from(study, job_id, job)


def _ranking_id(study: StudyScope) -> str:
    """The same until a result is told, excluded or restored, so that one job serves all callers."""
    latest = study.select(trials, trials.c.revision).order_by(trials.c.revision.desc())
    # As an expression, so that the planner walks back by revision and not through the statuses.
    finished = trials.c.status.concat("").in_(FINISHED)
    revision = study.execute(latest.where(finished).limit(1)).scalar_one()
    return str(uuid.uuid5(uuid.UUID(study.id), f"best {revision}"))


def _ranking_from(study: StudyScope, job_id: str, job: Row) -> Ranking:
    if job.status == "running":
        return Ranking(None, job_id)
    if job.status == "failed":
        raise GivenUpError(
            "ranking_failed",
            f"The results could not be ranked. {job.outcome['message']} "
            "It is tried again after the next result, or in an hour.",
        )
    number = job.outcome["trial"]
    row = find_trial(study, str(number)) if number else None
    return Ranking(_reply(study, row, job.outcome.get("predicted")))


def _highest_result(study: StudyScope) -> Row | None:
    """Of equal results, the earliest."""
    counted = trials.c.excluded == sa.false()
    top = study.select(trials, sa.func.max(trials.c.score)).where(counted)
    score = study.execute(top).scalar_one()
    if score is None:
        return None
    winners = study.select(trials).where(counted, trials.c.score == score)
    return study.execute(winners.order_by(trials.c.number).limit(1)).one()


def _reply(study: StudyScope, row: Row | None, predicted: Values | None = None) -> Best:
    if row is None:
        return Best(best=[])
    parameters = study.definition.space.configuration_at(row.point)
    entry = BestEntry(
        parameters=parameters, trial=row.number, metrics=row.metrics, predicted=predicted
    )
    return Best(best=[entry])
