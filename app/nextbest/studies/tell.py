"""Recording how a trial went, and taking a wrong result out again."""

from collections.abc import Collection

import sqlalchemy as sa

from nextbest.errors import ConflictError, InvalidError, brief
from nextbest.spec.replies import Trial
from nextbest.spec.requests import Tell
from nextbest.spec.results import Result, result_of
from nextbest.spec.space import Settings
from nextbest.store.database import Database
from nextbest.store.tables import trials
from nextbest.studies.definition import Definition
from nextbest.studies.records import (
    FINISHED,
    UPDATE_TRIALS,
    Fields,
    change_trial,
    find_trial,
    status_of,
    trial_reply,
    update_trials,
)
from nextbest.studies.scope import StudyScope, writing

_PENDING_TWINS = UPDATE_TRIALS.where(
    trials.c.status == "pending", trials.c.digest.in_(sa.bindparam("digests"))
)
# A replicate that was queued is wanted for itself, whatever its twins are told.
_UNQUEUED_TWINS = _PENDING_TWINS.where(trials.c.origin != "imported")


def tell_trial(database: Database, name: str, reference: str, tell: Tell) -> Trial:
    """Lateness never matters. Only a second, different result is turned away."""
    with writing(database, name) as study:
        row = find_trial(study, reference)
        definition = study.definition
        result = result_of(tell, definition.goals, definition.follower)
        if result is None:
            raise InvalidError.at("value", "give `value`, `metrics`, or a `status` of failed")
        stored = Result(row.status, row.metrics, row.standard_errors, row.parts, row.follower)
        # To Python, a follower's true would equal its 1.
        if result == stored and repr(result.follower) == repr(stored.follower):
            return trial_reply(study, row)
        if row.status in ("complete", "infeasible", "stopped"):
            raise ConflictError(
                "already_told",
                f"Trial {row.number} already has another result, "
                f"{brief(row.metrics or row.status)}. To correct it, exclude the trial and "
                "import the right result.",
            )
        row = change_trial(
            study,
            row,
            **result_columns(definition, study.settings_of(row), result),
            finished_at=study.now,
            message=storable(tell.message),
            metadata=row.metadata | (tell.metadata or {}),
        )
        if result.status != "failed":
            cancel_retries(study, [row.digest], _UNQUEUED_TWINS)
        return trial_reply(study, row)


def set_excluded(database: Database, name: str, reference: str, excluded: bool) -> Trial:
    with writing(database, name) as study:
        row = find_trial(study, reference)
        if excluded and row.status not in FINISHED:
            raise ConflictError(
                "trial_not_finished",
                f"Trial {row.number} is {status_of(study, row)}; only a finished trial can be "
                "excluded.",
            )
        return trial_reply(study, change_trial(study, row, excluded=excluded))


def result_columns(definition: Definition, settings: Settings, result: Result) -> Fields:
    goals, metrics, score = definition.goals, result.metrics, None
    if metrics and not definition.validator.fault_of(settings):
        score = goals.columns(metrics)[0]
    # An excluded failure does not taint the result that replaces it.
    return vars(result) | {"score": score, "excluded": False, "expires_at": None}


def storable(message: str | None) -> str | None:
    """A crashed program's output may hold NUL, which PostgreSQL's text cannot."""
    return message and message.replace("\0", "\N{REPLACEMENT CHARACTER}")


def cancel_retries(
    study: StudyScope, digests: Collection[str], twins: sa.Update = _PENDING_TWINS
) -> None:
    """These configurations have results now, so no trial of theirs is offered again.

    Except in a noisy study, where each replicate was wanted for itself.
    """
    if not study.definition.spec.noisy:
        update_trials(study, twins, digests=list(digests), superseded=True)
