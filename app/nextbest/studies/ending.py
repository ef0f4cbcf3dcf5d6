"""What is cheaply known of a study's end. `allocation.is_finished` has the last word."""

from itertools import product

from nextbest import limits
from nextbest.spec.scales import Scale
from nextbest.store.tables import trials
from nextbest.studies.mirror import changed_rows
from nextbest.studies.records import trial_digest
from nextbest.studies.scope import StudyScope, rows_of

MAX_LISTED = 2**15
"""The values in all configurations of a space that the service goes through by itself."""

_TRIED = rows_of(trials, trials.c.digest).where(~trials.c.outside).distinct()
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
    )


def announce_if_finished(study: StudyScope) -> None:
    """Wakes those who wait for that. They look for themselves, so a false alarm does no harm."""
    if may_be_finished(study):
        study.database.announce(study.transaction, study.row.name)


def is_used_up(study: StudyScope, task: str | None) -> bool:
    """Only the optimiser can tell that the rules leave no new configuration."""
    return not _used_up(study).isdisjoint({task, None})


def note_used_up(study: StudyScope, task: str | None, has_none_left: bool) -> None:
    """Of one task, or of all."""
    known = _used_up(study)
    tasks = known | {task} if has_none_left else known - {task, None}
    if tasks != known:
        study.change(used_up={"spec_revision": study.spec_revision, "tasks": [*tasks]})


def note_if_all_tried(study: StudyScope) -> None:
    """After a change no ask need follow, and those who wait for the end would wait for ever."""
    definition, space = study.definition, study.definition.space
    scales = [each for each in space.scales.values() if isinstance(each, Scale)]
    is_listable = len(scales) == len(space.scales) and not space.is_continuous
    if definition.spec.noisy or not is_listable or space.size * len(space.scales) > MAX_LISTED:
        return
    tried = set(study.run(_TRIED).scalars())
    tasks: list[str | None] = [*space.tasks] or [None]
    for settings in map(space.settings_at, product(*(range(each.size) for each in scales))):
        is_tried = all(trial_digest(space, settings, task) in tried for task in tasks)
        if not is_tried and not definition.validator.fault_of(settings):
            return
    note_used_up(study, None, has_none_left=True)


def has_freed_any(study: StudyScope, since: int) -> bool:
    """Whether a tell's `parameters` have left a configuration untried since that revision."""
    return study.run(_MOVED, since=since).first() is not None


def _used_up(study: StudyScope) -> set[str | None]:
    noted = study.row.used_up
    return set(noted["tasks"]) if noted and noted["spec_revision"] == study.spec_revision else set()
