"""Answers asks, in order of arrival: retries first, then queued rows, then new configurations."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

import sqlalchemy as sa

from nextbest import limits
from nextbest.errors import InvalidError
from nextbest.optimize.contract import Shortfall, Suggestion
from nextbest.spec.constraints.fixed import Fixed
from nextbest.spec.replies import Reason
from nextbest.store.tables import TaskName, trials
from nextbest.studies.definition import Definition
from nextbest.studies.jobs import end_job, open_jobs, request_of
from nextbest.studies.scope import LIMIT, NOW, SETTINGS, Row, Select, StudyScope, rows_of
from nextbest.studies.trials.ending import (
    announce_if_finished,
    is_used_up,
    may_be_finished,
    note_used_up,
)
from nextbest.studies.trials.follower import FollowerStarts
from nextbest.studies.trials.records import (
    NUMBERS_AT_ONCE,
    Fields,
    add_trials,
    change_trial,
    has_lapsed,
    is_out,
    lease,
    queued_trial,
    tried_among,
)

MAX_RETRIES = 3
MAY_BE_RETRIED = sa.and_(
    ~trials.c.superseded,
    ~trials.c.outside,
    sa.or_(trials.c.released, trials.c.retries_used < MAX_RETRIES),
)
_IS_QUEUED = sa.and_(trials.c.status == "queued", ~trials.c.outside)

SLICE_MESSAGES: dict[Reason | None, str] = {
    "exhausted": "Every configuration with these fixed values has been tried.",
    "no_feasible_point": "No untried configuration with these fixed values was found that keeps "
    "the constraints.",
}

_TASK = sa.bindparam("task", type_=TaskName())
_OF_TASK = sa.or_(_TASK.is_(None), trials.c.task == _TASK)
# `+ 0` stops the planner from walking the whole study by number to save itself a sort.
_RETRIES = (
    rows_of(trials).where(has_lapsed(NOW), MAY_BE_RETRIED, _OF_TASK).order_by(trials.c.number + 0)
).limit(LIMIT)
# A queued trial has no lease, so this is the order of numbers, and the index holds it.
_QUEUED = (
    rows_of(trials)
    .where(_IS_QUEUED, _OF_TASK)
    .order_by(*trials.c["expires_at", "number"])
    .limit(LIMIT)
)
_OUT = rows_of(trials, *SETTINGS).where(is_out(NOW), _OF_TASK).limit(LIMIT)
_COUNT = rows_of(trials, sa.func.count()).where(_OF_TASK)
_COUNT_DISTINCT = rows_of(trials, sa.func.count(trials.c.digest.distinct())).where(
    _OF_TASK, ~trials.c.outside
)


@dataclass(frozen=True)
class Allocation:
    """Where the trials for an ask would come from."""

    retries: Sequence[Row] = ()
    queued: Sequence[Row] = ()
    new: int = 0


@dataclass(frozen=True)
class Supply:
    """What the optimiser found for the asks that name `task`."""

    trials: Sequence[Fields] = ()
    task: str | None = None
    shortfall: Shortfall | None = None
    fixed: str | None = None
    """The digest of those asks' `fixed`."""


def suggested_trial(
    definition: Definition, suggestion: Suggestion, fixed: Fixed | None = None
) -> Fields:
    """Raises `RuntimeError` if it breaks what the study promises."""
    space, point = definition.space, suggestion.point
    settings, task = definition.checked_settings(point, fixed), space.task_at(point)
    predicted = definition.goals.estimates(suggestion.predictions)
    return queued_trial(space, settings, task, suggestion.origin) | {"predicted": predicted}


def fixed_of(study: StudyScope, ask: Row) -> Fixed | None:
    """Raises `InvalidError` if the spec has changed since, and they no longer fit it."""
    return Fixed(study.definition.space, request_of(study, ask.id)["fixed"]) if ask.fixed else None


def allocate(
    study: StudyScope, count: int, task: str | None, fixed: Fixed | None = None
) -> Allocation:
    room = _affordable(study, count)
    if study.row.state == "closed" or room <= 0:
        return Allocation()
    retries = _fitting(study, _RETRIES, task, fixed, room)
    queued = _fitting(study, _QUEUED, task, fixed, room - len(retries))
    return Allocation(retries, queued, _untried(study, room - len(retries) - len(queued), task))


def answer_asks(study: StudyScope, supply: Supply | None = None) -> bool:
    """Answers open asks until one needs more suggestions than are left. True if one does."""
    supply = supply or Supply()
    fresh = _still_untried(study, list(supply.trials))
    are_left = _answer_in_order(study, supply, fresh)
    if (supply.trials or supply.shortfall) and not supply.fixed:
        note_used_up(study, supply.task, bool(supply.shortfall) and not fresh)
    announce_if_finished(study)
    return are_left


def _answer_in_order(study: StudyScope, supply: Supply, fresh: list[Fields]) -> bool:
    """It takes what it hands out from `fresh`."""
    while asks := open_jobs(study, ("ask",), limit=1):
        ask = asks[0]
        try:
            fixed = fixed_of(study, ask)
        except InvalidError as error:
            message = f"The study has changed since this ask. {error.detail}."
            end_job(study, ask.id, findings={"reason": "no_feasible_point", "message": message})
            continue
        allocation = allocate(study, ask.size, ask.task, fixed)
        if allocation.new and (ask.task, ask.fixed) != (supply.task, supply.fixed):
            return True
        shortfall = supply.shortfall if allocation.new > len(fresh) else None
        if allocation.new > len(fresh) and not shortfall:
            return True
        numbers = _hand_out(study, ask.id, allocation, fresh[: allocation.new])
        del fresh[: allocation.new]
        reason = _why_short(study, ask.task, fixed, shortfall) if len(numbers) < ask.size else None
        about_slice = SLICE_MESSAGES.get(reason) if fixed else None
        end_job(study, ask.id, numbers, {"reason": reason, "message": about_slice})
    return False


def _fitting(
    study: StudyScope, query: Select, task: str | None, fixed: Fixed | None, most: int
) -> Sequence[Row]:
    """The first of its trials that have the fixed values."""
    if fixed is None:
        return study.run(query, now=study.now, task=task, limit=most).all()
    streamed = query.execution_options(yield_per=NUMBERS_AT_ONCE)
    with study.run(streamed, now=study.now, task=task, limit=limits.TRIALS_PER_STUDY) as rows:
        return list(islice((row for row in rows if fixed.fits(study.settings_of(row))), most))


def _hand_out(
    study: StudyScope, ask_id: str, allocation: Allocation, new: list[Fields]
) -> list[int]:
    request = request_of(study, ask_id)
    metadata = request["metadata"] or {}
    handed = {"status": "pending", "worker": request["worker"], "metadata": metadata}
    handed |= lease(study, request["lease_seconds"] or study.row.lease_seconds)
    start_at = FollowerStarts(study).at

    def hand_out_as_new(rows: list[Fields]) -> range:
        return add_trials(study, [r | handed | start_at(r["settings"], r["task"]) for r in rows])

    for row in allocation.retries:
        change_trial(study, row, status="expired")
    numbers = list(hand_out_as_new([_retry_of(study, row) for row in allocation.retries]))
    for row in allocation.queued:
        # It is run with the present parameters, whichever it was queued with.
        own = {"settings": study.settings_of(row), "spec_revision": study.spec_revision}
        own |= start_at(study.settings_of(row), row.task) | {"metadata": row.metadata | metadata}
        change_trial(study, row, **handed | own)
        numbers.append(row.number)
    numbers += hand_out_as_new(new)
    study.change(drawn=study.row.drawn + len(new), asked=study.row.asked + len(numbers))
    return numbers


def _retry_of(study: StudyScope, row: Row) -> Fields:
    retry = queued_trial(study.definition.space, study.settings_of(row), row.task, "retry")
    retries_used = row.retries_used if row.released else row.retries_used + 1
    return retry | {"retries_used": retries_used, "predicted": row.predicted}


def _still_untried(study: StudyScope, rows: list[Fields]) -> list[Fields]:
    """An import may have brought the same configuration while the worker was computing."""
    if not rows or study.definition.spec.noisy:
        return rows
    tried = tried_among(study, [row["digest"] for row in rows])
    return [row for row in rows if row["digest"] not in tried]


def _why_short(
    study: StudyScope, task: str | None, fixed: Fixed | None, shortfall: Shortfall | None
) -> Reason:
    if study.row.state == "closed":
        return "closed"
    none_left = shortfall or _untried(study, 1, task) == 0
    if none_left and _fitting(study, _OUT, task, fixed, 1) and not _has_unsent(study, task, fixed):
        return "pending"
    if _affordable(study, 1) <= 0:
        leased = count_trials(study, is_out(study.now), trials.c.expires_at.is_not(None))
        return "pending" if leased else "budget"
    return shortfall or "exhausted"


def is_waiting(now: datetime) -> sa.ColumnElement[bool]:
    """A queued row or a retry, which an ask would hand out."""
    return sa.or_(_IS_QUEUED, sa.and_(has_lapsed(now), MAY_BE_RETRIED))


def _has_unsent(study: StudyScope, task: str | None, fixed: Fixed | None) -> bool:
    """Whether a retry or a queued row is waiting, as it may for the budget."""
    return any(_fitting(study, query, task, fixed, 1) for query in (_RETRIES, _QUEUED))


def is_finished(study: StudyScope) -> bool:
    """Whether no ask can give a trial, and none is pending."""
    if not may_be_finished(study) or _fitting(study, _OUT, None, None, 1):
        return False
    if study.row.state == "closed" or _affordable(study, 1) <= 0:
        return True
    if study.row.last_number >= limits.TRIALS_PER_STUDY:
        return not _fitting(study, _QUEUED, None, None, 1)
    tasks: list[str | None] = [*study.definition.space.tasks] or [None]
    has_new = (not is_used_up(study, task) and _untried(study, 1, task) > 0 for task in tasks)
    return not _has_unsent(study, None, None) and not any(has_new)


def count_trials(study: StudyScope, *where: sa.ColumnElement[bool], task: str | None = None) -> int:
    return int(study.run(_COUNT.where(*where), task=task).scalar_one())


def _affordable(study: StudyScope, at_most: int) -> int:
    """Expired trials cost nothing, and need counting only near the end of the budget."""
    budget, asked = study.row.budget, study.row.asked
    if budget is None or budget >= asked + at_most:
        return at_most
    retried = count_trials(study, trials.c.status == "expired")
    return min(at_most, int(budget - asked) + retried + count_trials(study, has_lapsed(study.now)))


def _untried(study: StudyScope, at_most: int, task: str | None) -> int:
    """Without regard to the rules: only the optimiser can tell what those leave."""
    space = study.definition.space
    if study.definition.spec.noisy or space.is_continuous:
        return at_most
    size = space.size * (len(space.tasks) if space.tasks and task is None else 1)
    if size >= study.row.last_number + at_most:
        return at_most
    return min(at_most, size - int(study.run(_COUNT_DISTINCT, task=task).scalar_one()))
