"""What is cheaply known of a study's end. `allocation.is_finished` has the last word."""

from nextbest import limits
from nextbest.store.tables import trials
from nextbest.studies.mirror import changed_rows
from nextbest.studies.scope import StudyScope
from nextbest.studies.trials.records import trial_digest, tried_among

_MOVED = changed_rows(trials.c.number).where(trials.c.suggested.is_not(None)).limit(1)


def may_be_finished(study: StudyScope) -> bool:
    row, space = study.row, study.definition.space
    is_finite = not (study.definition.spec.noisy or space.is_continuous)
    return bool(
        row.state == "closed"
        or (row.budget is not None and row.asked >= row.budget)
        or row.last_number >= limits.TRIALS_PER_STUDY
        or _used_up(study)
        or (is_finite and space.size <= row.last_number)
        or study.definition.enumeration.if_at_most(row.last_number) is not None
    )


def announce_if_finished(study: StudyScope) -> None:
    """Wakes those who wait for that. They look for themselves, so a false alarm does no harm."""
    if may_be_finished(study):
        study.database.announce(study.transaction, study.row.name)


def is_used_up(study: StudyScope, task: str | None) -> bool:
    """Whether rules or conditions leave no new configuration. In a large space, only the optimiser
    can tell."""
    if not _used_up(study).isdisjoint({task, None}):
        return True
    if (allowed := study.definition.enumeration.if_at_most(study.row.last_number)) is None:
        return False
    digests = [trial_digest(study.definition.space, settings, task) for settings in allowed]
    return len(tried_among(study, digests)) == len(digests)


def note_used_up(study: StudyScope, task: str | None, has_none_left: bool) -> None:
    """Of one task, or of all."""
    known = _used_up(study)
    tasks = known | {task} if has_none_left else known - {task, None}
    if tasks != known:
        study.change(used_up={"spec_revision": study.spec_revision, "tasks": [*tasks]})


def has_freed_any(study: StudyScope, since: int) -> bool:
    """Whether a tell's `parameters` have left a configuration untried since that revision."""
    return study.run(_MOVED, since=since).first() is not None


def _used_up(study: StudyScope) -> set[str | None]:
    noted = study.row.used_up
    return set(noted["tasks"]) if noted and noted["spec_revision"] == study.spec_revision else set()
