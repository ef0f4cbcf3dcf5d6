"""Recording how trials went, correcting a result, and taking a wrong one out."""

from collections.abc import Collection, Mapping
from types import SimpleNamespace
from typing import Any, cast

import sqlalchemy as sa

from nextbest import limits
from nextbest.errors import (
    ConflictError,
    FieldError,
    InvalidError,
    NotFoundError,
    brief,
)
from nextbest.spec.fields import Setting, is_same
from nextbest.spec.replies import Told, Trial
from nextbest.spec.requests import NumberedTell, Tell
from nextbest.spec.results import Result, result_of
from nextbest.spec.revisions.past import UNKNOWN
from nextbest.spec.space import Settings
from nextbest.store.database import Database
from nextbest.store.tables import model_states, trials
from nextbest.studies.definition import Definition
from nextbest.studies.scope import STUDY, Row, StudyScope, writing
from nextbest.studies.trials.ending import announce_if_finished
from nextbest.studies.trials.records import (
    FINISHED,
    UPDATE_TRIALS,
    Fields,
    change_trial,
    find_trial,
    follower_reply,
    status_of,
    trial_digest,
    trial_reply,
    update_trials,
)

_PENDING_TWINS = UPDATE_TRIALS.where(
    trials.c.status == "pending", trials.c.digest.in_(sa.bindparam("digests"))
)
# A replicate that was queued is wanted for itself, whatever its twins are told.
_UNQUEUED_TWINS = _PENDING_TWINS.where(trials.c.origin != "imported")
_FORGET_MODEL = model_states.update().where(model_states.c.study_id == STUDY).values(state=None)


def tell_trial(database: Database, name: str, reference: str, tell: Tell) -> Trial:
    """Lateness never matters. Only a second, different result is turned away."""
    with writing(database, name) as study:
        tells = _Tells(study)
        row = tells.record(find_trial(study, reference), tell)
        tells.finish()
        return trial_reply(study, row)


def tell_trials(database: Database, name: str, results: list[NumberedTell]) -> Told:
    """All or none."""
    with writing(database, name) as study:
        _check_reply_size(study.definition, len(results))
        tells, rows, errors = _Tells(study), list[Row](), list[FieldError]()
        firsts: dict[int, NumberedTell] = {}
        for index, tell in enumerate(results):
            place = f"results[{index}]"
            try:
                row = find_trial(study, str(tell.trial))
                first = firsts.setdefault(row.number, tell)
                if first is not tell and first != tell.model_copy(update={"trial": first.trial}):
                    raise InvalidError.at("trial", f"{row.number} has another result in this list")
                rows.append(tells.record(row, tell))
            except InvalidError as error:
                errors += [FieldError(f"{place}.{e.field}", e.message) for e in error.errors]
                if len(errors) >= InvalidError.MAX_REPORTED:
                    break
            except (NotFoundError, ConflictError) as error:
                raise type(error)(error.code, f"{place}: {error.detail}") from None
        if errors:
            raise InvalidError(errors)
        tells.finish()
        return Told(trials=[trial_reply(study, row) for row in rows])


class _Tells:
    """Those of one transaction. What follows from them for the study is done once, at the end."""

    def __init__(self, study: StudyScope) -> None:
        self._study = study
        self._answered: set[str] = set()
        self._has_corrected = self._has_moved = False

    def record(self, row: Row, tell: Tell) -> Row:
        study, definition = self._study, self._study.definition
        # Whoever runs it need not know of a constraint that came later.
        newer = definition.goals.signs.keys() - study.definition_at(row.spec_revision).goals.signs
        result = result_of(tell, definition.goals, definition.follower, newer)
        if result is None:
            raise InvalidError.at("value", "give `value`, `metrics`, or a `status` of failed")
        moved = _as_really_run(study, row, tell.parameters) if tell.parameters else {}
        stored = Result(row.status, row.metrics, row.standard_errors, row.parts, row.follower)
        # To Python, a follower's true would equal its 1.
        if result == stored and repr(result.follower) == repr(stored.follower) and not moved:
            return row
        columns = result_columns(
            definition, study.settings_of(_as_row(moved) if moved else row), result
        )
        if row.outdated:
            columns["score"] = None
            moved |= {"digest": row.digest, "outside": True} if moved else {}
        if tell.replace and row.status in FINISHED:
            columns["replaced"] = _with_present_result(study, row, bool(moved))
            self._has_corrected = True
        elif row.status in FINISHED and row.status != "failed":
            raise ConflictError(
                "already_told",
                f"Trial {row.number} already has another result, "
                f"{brief(row.metrics or row.status)}{', for other parameters' * bool(moved)}. "
                "An admin can correct it, by a tell with `replace`.",
            )
        row = change_trial(
            study,
            row,
            **columns | moved,
            finished_at=study.now,
            message=storable(tell.message),
            metadata=row.metadata | (tell.metadata or {}),
        )
        self._has_moved |= bool(moved)
        if result.status != "failed":
            self._answered.add(row.digest)
        return row

    def finish(self) -> None:
        study = self._study
        if self._answered:
            cancel_retries(study, self._answered, _UNQUEUED_TWINS)
        if self._has_corrected:
            # Hyperparameters that were refitted from the stored ones would keep a trace of it.
            study.run(_FORGET_MODEL)
            study.change(rewrites=study.row.rewrites + 1)
        if self._has_moved and study.row.used_up:
            study.change(used_up=None)
        announce_if_finished(study)


def _as_really_run(study: StudyScope, row: Row, told: Mapping[str, Setting]) -> Fields:
    """The columns that follow from these values. None if the trial has them already."""
    space, before = study.definition.space, study.configuration_of(row)
    other = {
        n: value for n, value in told.items() if n not in before or not is_same(before[n], value)
    }
    known = {
        n: v for n, v in space.configuration_of(study.settings_of(row)).items() if v != UNKNOWN
    }
    # It ran with the present spec's parameters, and not with those that it was handed out with.
    is_restated = told.keys() == known.keys() != before.keys() and row.status not in FINISHED
    if not (other or is_restated):
        return {}
    revision = study.spec_revision
    try:
        settings = space.settings_of(known | other)
    except InvalidError as error:
        # It has a value or a parameter that the space has lost, and so stays under its own spec.
        revision = row.spec_revision
        try:
            settings = study.definition_at(revision).space.settings_of(before | other)
        except InvalidError:
            raise error from None
    moved = {"settings": settings, "spec_revision": revision}
    present = study.settings_of(_as_row(moved))
    _check_room_in_models(study.definition, present)
    digest = trial_digest(space, present, row.task)
    is_as_before = digest == trial_digest(space, study.settings_of(row), row.task)
    if is_as_before and other.keys() <= space.scales.keys() and not is_restated:
        return {}
    return moved | {
        "digest": digest,
        "outside": revision != study.spec_revision
        and study.definition.validator.fault_of(present) is not None,
        "suggested": row.suggested or before,
        # It was for other values, and would count against the model's record.
        "predicted": None,
    }


def _check_room_in_models(definition: Definition, settings: Settings) -> None:
    """They have room for former and unknown values only where the change found some."""
    space, roomy = definition.space, set(definition.past.strayed)
    values = {n: v for n, v in space.configuration_of(settings).items() if n not in roomy}
    for name in (name for name, value in values.items() if value == UNKNOWN):
        raise InvalidError.at(f"parameters.{name}", "is missing")
    space.checked_values(values, "parameters")


def _as_row(columns: Fields) -> Row:
    return cast(Row, SimpleNamespace(**columns))


def _with_present_result(study: StudyScope, row: Row, has_moved: bool) -> list[Fields]:
    """The trial's record of results, once this one is replaced too."""
    earlier: list[Fields] = row.replaced or []
    if len(earlier) >= limits.CORRECTIONS:
        raise InvalidError.at(
            "replace",
            f"the limit is {limits.CORRECTIONS} corrections of a trial; exclude it, and import "
            "the right result",
        )
    kept = "status", "metrics", "standard_errors", "parts", "message", "excluded"
    result: dict[str, Any] = {name: getattr(row, name) for name in kept} | follower_reply(
        study, row
    )
    result["finished_at"] = row.finished_at.isoformat()
    if has_moved:
        result["parameters"] = study.configuration_of(row)
    return [*earlier, result]


def _check_reply_size(definition: Definition, count: int) -> None:
    """Each trial in the reply spells its configuration out."""
    most = max(limits.TRIALS_PER_ASK, limits.BODY_BYTES // definition.settings_bytes)
    if count > most:
        raise InvalidError.at(
            "results", f"with configurations of this size, the limit is {most:,} results in a tell"
        )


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
    if metrics and not goals.unmeasured(metrics) and not definition.validator.fault_of(settings):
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
