"""Changing a study: its budget, lease and state, or its spec, which then gets a new revision."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nextbest.errors import ConflictError, InvalidError
from nextbest.spec.changes import OF_THE_ROW, OF_THE_SPEC, Difference, SpecChange, StudyChanges
from nextbest.spec.combinations import check_combinations
from nextbest.spec.fields import Setting, is_same
from nextbest.spec.replies import Study
from nextbest.spec.revisions.openings import openings_of, still_open
from nextbest.spec.revisions.past import EarlierValues, Past
from nextbest.spec.revisions.widening import widened
from nextbest.spec.study import StudySpec
from nextbest.store.database import Database
from nextbest.store.tables import model_states, specs
from nextbest.studies import idempotency
from nextbest.studies.catalogue import study_reply, submitted_spec
from nextbest.studies.definition import Definition, keep_definition
from nextbest.studies.questions import drop_questions
from nextbest.studies.revisions.earlier_values import (
    check_earlier_values,
    corrected,
    extended,
    refuse_missing,
)
from nextbest.studies.revisions.review import Review
from nextbest.studies.scope import StudyScope, reading, writing
from nextbest.studies.trials.allocation import answer_asks
from nextbest.studies.trials.records import digest_of
from nextbest.studies.warm_start import has_source_results

_ABOUT_TRIALS = {"parameters", "constraints", "baseline", "earlier_outdated"}


@dataclass(frozen=True)
class _Draft:
    """The next revision, as far as it does not depend on the trials."""

    follows: tuple[str, int]
    """The study's id and `spec_key`."""
    submitted: dict[str, Any]
    definition: Definition
    changed: list[str]


def change_study(
    database: Database, name: str, changes: StudyChanges, key: str | None = None
) -> Study:
    """All or nothing. Raises pydantic's `ValidationError` if the fields do not go together."""
    fingerprint = digest_of(changes.model_dump(exclude_unset=True)) if key else ""
    # A large spec takes seconds to check, which must not be spent holding up other writes.
    with reading(database, name) as study:
        if idempotency.recall(study, key, fingerprint):
            return study_reply(study)
        draft = _draft(study, changes)
    with writing(database, name) as study:
        if idempotency.recall(study, key, fingerprint):
            return study_reply(study)
        _check_revision(study, changes)
        if draft and draft.follows != (study.id, study.spec_key):
            draft = _draft(study, changes)
        if values := changes.model_dump(include=OF_THE_ROW, exclude_unset=True):
            study.change(**values)
        review = _review(study, draft, changes) if draft else None
        if draft and draft.changed:
            study = _revise(study, draft, review)
        idempotency.remember(study, key, fingerprint, str(study.spec_revision))
        answer_asks(study)
        return study_reply(study)


def preview_change(database: Database, name: str, changes: StudyChanges) -> SpecChange:
    """Raises what `change_study` would."""
    with reading(database, name) as study:
        draft, before = _draft(study, changes), study.definition.spec
        review = _review(study, draft, changes) if draft else None
    after = draft.definition.spec if draft else before
    values = changes.model_dump(include=OF_THE_ROW, exclude_unset=True)
    of_the_row = [field for field, value in values.items() if value != getattr(study.row, field)]
    old, new = ({p.name: p.model_dump() for p in spec.parameters} for spec in (before, after))
    return SpecChange(
        spec_revision=study.spec_revision,
        changed=[*(draft.changed if draft else ()), *of_the_row],
        parameters=_differences(old, new, after.parameters_unlike(before)),
        baseline=_baseline_differences(before.baseline or {}, after.baseline or {}),
        trials=study.row.last_number,
        trials_outside=review.put_outside if review else 0,
        trials_back=review.brought_back if review else 0,
        queued_dropped=review.dropped if review else 0,
    )


def _check_revision(study: StudyScope, changes: StudyChanges) -> None:
    if changes.spec_revision not in (None, study.spec_revision):
        raise ConflictError(
            "spec_changed",
            f"The change is meant for `spec_revision` {changes.spec_revision}, and study "
            f"{study.row.name} is at {study.spec_revision}. Read the study again, and base the "
            "change on that.",
        )


def _draft(study: StudyScope, changes: StudyChanges) -> _Draft | None:
    """None if the changes say nothing of the spec."""
    _check_revision(study, changes)
    fields = changes.model_dump(include=set(OF_THE_SPEC), exclude_unset=True)
    # Without the revision, a repeat can be told only by the spec's being like this already.
    is_guarded = changes.spec_revision is not None
    if changes.earlier_outdated and not (fields or is_guarded):
        raise InvalidError.at("earlier_outdated", "needs `spec_revision`, or a change of the spec")
    if not (
        fields or changes.earlier_values or changes.earlier_unknown or changes.earlier_outdated
    ):
        return None
    present = study.definition
    # From what was submitted, so that whatever was a default is chosen again.
    submitted = submitted_spec(study, study.spec_revision) | fields
    spec = StudySpec.model_validate(submitted | {"seed": present.spec.seed})
    check_combinations(spec)
    spec = spec.filled(has_source_results(study))
    differing = {field.split()[0] for field in spec.differences_from(present.spec)}
    # No part of what a spec means, so that the same study may be created with other options.
    differing |= {"table_options"} if spec.table_options != present.spec.table_options else set()
    changed = [field for field in OF_THE_SPEC if field in differing]
    changed += ["earlier_outdated"] * bool(changes.earlier_outdated and (changed or is_guarded))
    keys = [*present.past.keys, study.spec_key]
    past = Past.model_construct(keys=keys, earlier_values=present.past.earlier_values)
    definition = Definition.of(spec, past)
    definition.validator.check_new()
    check_earlier_values(present, definition, changes)
    return _Draft((study.id, study.spec_key), submitted, definition, changed)


def _review(study: StudyScope, draft: _Draft, changes: StudyChanges) -> Review | None:
    """None if the change cannot matter to a trial. It completes the draft's earlier values."""
    present, past, given = study.definition, draft.definition.past, changes.earlier_values or {}
    if not given and _ABOUT_TRIALS.isdisjoint(draft.changed):
        return None
    # Given by themselves, they correct those on record.
    known = present.past.earlier_values
    if "parameters" not in draft.changed:
        known = corrected(known, given)
    past.earlier_values = extended(known, given, study.spec_revision + 1)
    review = Review(study, draft.definition, "earlier_outdated" in draft.changed)
    refuse_missing(present, review.unknown, changes)
    used = {name: given[name] for name in given if name in review.completed}
    added: EarlierValues = {
        name: [] for name in draft.definition.space.scales.keys() - present.space.scales
    }
    past.earlier_values = extended(added | known, used, study.spec_revision + 1)
    if used or known is not present.past.earlier_values:
        draft.changed.append("earlier_values")
    return review


def _revise(study: StudyScope, draft: _Draft, review: Review | None) -> StudyScope:
    spec, present = draft.definition.spec, study.definition
    space, past = draft.definition.space, draft.definition.past
    past.strayed, past.wider = present.past.strayed, present.past.wider
    if review:
        review.store()
        before = {each.name: each for each in (*present.spec.parameters, *past.wider)}
        # A parent's values must be steps, and a locked float would be widened into a continuum.
        skipped = space.continua.keys() & space.conditions.parents
        candidates = (
            widened(each, values, before.get(each.name), (spec.baseline or {}).get(each.name))
            for each in spec.parameters
            if each.name not in skipped and (values := review.former_values(each.name))
        )
        past.strayed, past.wider = review.strayed, list(filter(None, candidates))
    ends = [study.row.last_number] * ("earlier_outdated" in draft.changed)
    past.outdated_after = [*present.past.outdated_after, *ends]
    opened = openings_of(present.space.stated, space, spec.parameters_unlike(present.spec))
    # They start from a converged study's best, which an outdated one no longer has.
    past.openings = [] if ends else still_open(space, [*present.past.openings, *opened])
    past.opened_after = study.row.last_number if opened else present.past.opened_after
    revision, key = study.spec_revision + 1, secrets.randbits(63)
    keep_definition(study.id, key, Definition.of(spec, past))
    documents = {"filled": spec.model_dump(), "past": past.model_dump()}
    row = {"study_id": study.id, "spec_revision": revision, "submitted": draft.submitted}
    study.execute(specs.insert(), row | documents)
    # The hyperparameters go by axis, and are measured in its range.
    study.execute(model_states.update().filter_by(study_id=study.id).values(state=None))
    drop_questions(study)
    study.change(spec_revision=revision, spec_key=key)
    return StudyScope(study.database, study.transaction, study.row)


def _baseline_differences(
    before: Mapping[str, Setting], after: Mapping[str, Setting]
) -> list[Difference]:
    same = {name for name in before.keys() & after.keys() if is_same(before[name], after[name])}
    return _differences(before, after, (before.keys() | after.keys()) - same)


def _differences(
    before: Mapping[str, Any], after: Mapping[str, Any], names: set[str]
) -> list[Difference]:
    in_order = (name for name in {**after, **before} if name in names)
    return [Difference(name=n, before=before.get(n), after=after.get(n)) for n in in_order]
