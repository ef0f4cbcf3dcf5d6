"""Answers asks, in order of arrival: retries first, then queued rows, then new configurations."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from nextbest.optimize.contract import Suggestion
from nextbest.spec.replies import Reason
from nextbest.store.tables import trials
from nextbest.studies.jobs import end_job, open_jobs, request_of
from nextbest.studies.records import (
    Values,
    add_trials,
    change_trial,
    digest_of,
    estimates_of,
    has_lapsed,
    lease,
    queued_trial,
    status_at,
)
from nextbest.studies.scope import LIMIT, NOW, Row, StudyScope, rows_of

MOST_RETRIES = 3
MAY_BE_RETRIED = sa.and_(
    ~trials.c.superseded, sa.or_(trials.c.released, trials.c.retries_used < MOST_RETRIES)
)

# `+ 0` stops the planner from walking the whole study by number to save itself a sort.
_RETRIES = (
    rows_of(trials).where(has_lapsed(NOW), MAY_BE_RETRIED).order_by(trials.c.number + 0)
).limit(LIMIT)
# A queued trial has no lease, so this is the order of numbers, and the index holds it.
_QUEUED = (
    rows_of(trials).where(trials.c.status == "queued").order_by(*trials.c["expires_at", "number"])
).limit(LIMIT)
_TRIED = rows_of(trials, trials.c.digest).where(trials.c.digest.in_(sa.bindparam("digests")))


@dataclass(frozen=True)
class Share:
    """Where the trials for an ask would come from."""

    retries: Sequence[Row] = ()
    queued: Sequence[Row] = ()
    new: int = 0


def share_for(study: StudyScope, count: int) -> Share:
    room = _affordable(study, count)
    if study.row.state == "closed" or room <= 0:
        return Share()
    retries = study.run(_RETRIES, now=study.now, limit=room).all()
    queued = study.run(_QUEUED, limit=room - len(retries)).all()
    return Share(retries, queued, _untried(study, room - len(retries) - len(queued)))


def answer_asks(study: StudyScope, suggestions: Sequence[Suggestion] = ()) -> bool:
    """Answers open asks until one needs more suggestions than are left. True if one does."""
    fresh = _still_untried(study, suggestions)
    while asks := open_jobs(study, limit=1, kind="ask"):
        ask = asks[0]
        share = share_for(study, ask.size)
        if share.new > len(fresh):
            return True
        numbers = _hand_out(study, ask.id, share, fresh[: share.new])
        del fresh[: share.new]
        reason = _why_short(study) if len(numbers) < ask.size else None
        end_job(study, ask.id, numbers, {"reason": reason})
    return False


def _hand_out(study: StudyScope, ask_id: str, share: Share, new: list[Suggestion]) -> list[int]:
    request = request_of(study, ask_id)
    metadata = request["metadata"] or {}
    handed = {"status": "pending", "worker": request["worker"], "metadata": metadata}
    handed |= lease(study, request["lease_seconds"] or study.row.lease_seconds)

    for row in share.retries:
        change_trial(study, row, status="expired")
    numbers = list(add_trials(study, [_retry_of(row) | handed for row in share.retries]))
    for row in share.queued:
        change_trial(study, row, **handed | {"metadata": row.metadata | metadata})
        numbers.append(row.number)
    if new:
        numbers += add_trials(study, [_trial_from(study, each) | handed for each in new])
    study.change(drawn=study.row.drawn + len(new), asked=study.row.asked + len(numbers))
    return numbers


def _retry_of(row: Row) -> Values:
    retries_used = row.retries_used if row.released else row.retries_used + 1
    return queued_trial(row.point, "retry") | {
        "retries_used": retries_used,
        "predicted": row.predicted,
    }


def _trial_from(study: StudyScope, suggestion: Suggestion) -> Values:
    predicted = estimates_of(study, suggestion.predictions)
    return queued_trial(suggestion.point, suggestion.origin) | {"predicted": predicted}


def _still_untried(study: StudyScope, suggestions: Sequence[Suggestion]) -> list[Suggestion]:
    """An import may have brought the same configuration while the worker was computing."""
    if not suggestions or study.definition.spec.noisy:
        return list(suggestions)
    by_digest = {digest_of(suggestion.point): suggestion for suggestion in suggestions}
    tried = set(study.run(_TRIED, digests=list(by_digest)).scalars())
    return [suggestion for digest, suggestion in by_digest.items() if digest not in tried]


def _why_short(study: StudyScope) -> Reason:
    if study.row.state == "closed":
        return "closed"
    out = sa.and_(trials.c.status == "pending", status_at(study.now) == "pending")
    if _untried(study, 1) == 0 and count_trials(study, out) and not _has_unsent(study):
        return "pending"
    if _affordable(study, 1) <= 0:
        leased = count_trials(study, out, trials.c.expires_at.is_not(None))
        return "pending" if leased else "budget"
    return "exhausted"


def _has_unsent(study: StudyScope) -> bool:
    """Whether a retry or a queued row is waiting, as it may for the budget."""
    waiting = sa.or_(trials.c.status == "queued", sa.and_(has_lapsed(study.now), MAY_BE_RETRIED))
    return count_trials(study, waiting) > 0


def count_trials(study: StudyScope, *where: sa.ColumnElement[bool]) -> int:
    return int(study.execute(study.select(trials, sa.func.count()).where(*where)).scalar_one())


def _affordable(study: StudyScope, at_most: int) -> int:
    """Expired trials cost nothing, and need counting only near the end of the budget."""
    budget, asked = study.row.budget, study.row.asked
    if budget is None or budget >= asked + at_most:
        return at_most
    retried = count_trials(study, trials.c.status == "expired")
    return min(at_most, int(budget - asked) + retried + count_trials(study, has_lapsed(study.now)))


def _untried(study: StudyScope, at_most: int) -> int:
    size = study.definition.space.size
    if study.definition.spec.noisy or size >= study.row.last_number + at_most:
        return at_most
    distinct = study.select(trials, sa.func.count(trials.c.digest.distinct()))
    return min(at_most, size - int(study.execute(distinct).scalar_one()))
