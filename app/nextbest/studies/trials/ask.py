"""Asking for trials, and looking at an ask again."""

import sqlalchemy as sa

from nextbest import limits
from nextbest.errors import BusyError, InvalidError, NotFoundError, brief
from nextbest.spec.constraints.fixed import Fixed
from nextbest.spec.fields import by_value
from nextbest.spec.replies import Ask
from nextbest.spec.requests import AskRequest
from nextbest.store.database import Database
from nextbest.store.tables import jobs, trials
from nextbest.studies import idempotency
from nextbest.studies.jobs import Workers, add_job, find_job
from nextbest.studies.scope import StudyScope, reading, rows_of, writing
from nextbest.studies.trials.allocation import answer_asks, count_trials
from nextbest.studies.trials.records import UUID, digest_of, new_id, numbered_trials, trial_reply

_BACKLOG = rows_of(
    jobs, sa.func.count().label("asks"), sa.func.sum(jobs.c.count).label("trials")
).where(jobs.c.status == "running", jobs.c.kind == "ask")


def submit_ask(
    database: Database,
    workers: Workers,
    name: str,
    request: AskRequest,
    key: str | None,
    ask_id: str | None = None,
) -> Ask:
    """Stores the ask, and answers it at once if it needs no new configuration.

    It gets `ask_id`, unless its key has been used before.
    """
    fixed = {name: by_value(value) for name, value in (request.fixed or {}).items()}
    given = {"ask": request.count, "task": request.task, "fixed": fixed}
    fingerprint = digest_of({name: each for name, each in given.items() if each})
    with writing(database, name) as study:
        study.definition.space.task_level(request.task)
        if earlier_id := idempotency.recall(study, key, fingerprint):
            return _ask_reply(study, earlier_id)
        backlog = study.run(_BACKLOG).one()
        _check_queue_length(backlog.asks)
        fields = request.model_dump(exclude={"wait", "fixed"})
        if fixed:
            fields["fixed"] = Fixed(study.definition.space, fixed).values
        ask_id = ask_id or new_id()
        add_job(study, ask_id, "ask", key=key, **fields)
        idempotency.remember(study, key, fingerprint, ask_id)
        # Asks are answered in order, so if any is left, this one is.
        if is_left := answer_asks(study):
            workers.wake(study)
        if study.row.last_number + (backlog.trials or 0) + request.count > limits.TRIALS_PER_STUDY:
            check_room(study, "count")
        return _running(ask_id) if is_left else _ask_reply(study, ask_id)


def read_ask(database: Database, name: str, ask_id: str) -> Ask:
    with reading(database, name) as study:
        return _ask_reply(study, ask_id)


def check_room(study: StudyScope, field: str, adding: int = 0) -> None:
    """Refuses a write that takes the study past its limit, counting what open asks will add."""
    stored = study.row.last_number + adding
    wanted = study.run(_BACKLOG).one().trials or 0
    if stored + wanted <= limits.TRIALS_PER_STUDY:
        return
    queued = count_trials(study, trials.c.status == "queued", ~trials.c.outside)
    if stored + max(0, wanted - queued) > limits.TRIALS_PER_STUDY:
        raise InvalidError.at(
            field,
            f"the limit is {limits.TRIALS_PER_STUDY:,} trials a study; go on in a new one",
            code="study_full",
        )


def _check_queue_length(asks: int) -> None:
    if asks >= limits.UNANSWERED_ASKS:
        raise BusyError(
            "too_many_asks",
            f"The limit is {limits.UNANSWERED_ASKS:,} unanswered asks a study. "
            "Wait for those, or ask for several trials at once with `count`.",
        )


def _running(ask_id: str) -> Ask:
    return Ask(id=ask_id, status="running", trials=[], reason=None, message=None)


def _ask_reply(study: StudyScope, ask_id: str) -> Ask:
    job = find_job(study, ask_id, "ask") if UUID.fullmatch(ask_id) else None
    if job is None:
        raise NotFoundError("ask_not_found", f"Study {study.row.name} has no ask {brief(ask_id)}.")
    if job.status == "running":
        return _running(ask_id)
    rows = numbered_trials(study, job.outcome["numbers"])
    return Ask(
        id=ask_id,
        status=job.status,
        trials=[trial_reply(study, row) for row in rows],
        reason=job.outcome.get("reason"),
        message=job.outcome["message"],
    )
