"""What an importer must know of rows that were taken, but may not do what was meant."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from nextbest.errors import brief
from nextbest.spec.constraints.guards import Amounts, breaches
from nextbest.spec.fields import listed
from nextbest.store.tables import trials
from nextbest.studies.messages.caveats import about_gaps, lacked
from nextbest.studies.messages.guards import not_in_the_baseline
from nextbest.studies.messages.wording import joined, named
from nextbest.studies.results.guards import TaskGuards, parts_of, verdicts_of
from nextbest.studies.results.replicates import Task, result_numbers
from nextbest.studies.scope import Row, StudyScope, rows_of
from nextbest.studies.trials.records import trial_digest

MAX_EXPLAINED = 3

_TWINS = rows_of(trials, *trials.c["number", "digest", "status", "excluded"]).where(
    trials.c.digest.in_(sa.bindparam("digests"))
)


def import_message(study: StudyScope, rows: Sequence[Row], skipped: int) -> str | None:
    """`rows` are the new trials, and `skipped` counts those that were left out."""
    results = [row for row in rows if _counts(row)]
    sentences = [*_against_rules(study, results)]
    if results and study.definition.goals.guards.metrics:
        sentences += _on_guards(study, results)
    sentences += _repeats(study, rows, results)
    if study.row.state == "closed" and any(row.status == "queued" for row in rows):
        sentences.append("The study is closed, so queued rows are not handed out until it is open.")
    if skipped:
        sentences.append(f"Rows left out, as they do not fit the study: {skipped:,}.")
    return joined(*sentences)


def _counts(row: Row) -> bool:
    return row.status == "complete" and not row.excluded


def _against_rules(study: StudyScope, results: Sequence[Row]) -> Iterator[str]:
    if breaking := [row for row in results if row.score is None]:
        yield f"{_named(breaking)} can never be best, and will only teach the model."
        for row in breaking[:MAX_EXPLAINED]:
            fault = study.definition.validator.fault_of(study.settings_of(row))
            fault = (
                fault or f"did not measure {named(study.definition.goals.unmeasured(row.metrics))}"
            )
            yield f"Trial {row.number} {fault}."


def _on_guards(study: StudyScope, results: Sequence[Row]) -> Iterator[str]:
    """Parts that are lacking or new. To break a guard is an ordinary outcome of a trial."""
    guards, verdicts = study.definition.goals.guards, verdicts_of(study)
    assert verdicts is not None
    told = [guards.amounts([row.parts]) for row in results]
    earlier = verdicts.names_before(results[0].number)
    names = {
        metric: sorted(set(earlier.get(metric, ())).union(*(each[metric] for each in told)))
        for metric in guards.metrics
        if metric in guards.follow_names
    }
    by_task = {
        task: TaskGuards.of(guards, _live_amounts(study, results, task), names)
        for task in dict.fromkeys(row.task for row in results)
    }
    if gaps := {task: each.gaps for task, each in by_task.items() if each.gaps}:
        yield about_gaps(gaps)
    lacking, first_lacks, with_others = [], None, None
    for row, amounts in zip(results, told, strict=True):
        held_to = by_task[row.task]
        if lacks := [each for each in breaches(held_to.limits, amounts) if each.amount is None]:
            lacking.append(row)
            first_lacks = first_lacks or f"trial {row.number} {lacked(lacks)}"
        if with_others is None and (others := held_to.others(guards, amounts)):
            with_others = not_in_the_baseline(row.number, others)
    if lacking:
        yield f"{_named(lacking)} cannot be best for want of guarded parts: {first_lacks}."
    if with_others:
        yield with_others
    for metric, own in earlier.items():
        if new := sorted(set(names[metric]).difference(own)):
            yield f"Earlier results lack the {brief(metric)} of {named(new)}, so none can be best."


def _live_amounts(study: StudyScope, results: Sequence[Row], task: Task) -> Amounts | None:
    """With the new results, which a dry run has not stored."""
    guards, space = study.definition.goals.guards, study.definition.space
    if not guards.follow_baseline or space.baseline is None:
        return None
    digest = trial_digest(space, space.baseline, task)
    stored = [n for n in result_numbers(study, space.baseline, task) if n < results[0].number]
    replicates = [*parts_of(study, stored), *(row.parts for row in results if row.digest == digest)]
    return guards.amounts(replicates) if replicates else None


def _repeats(study: StudyScope, rows: Sequence[Row], results: Sequence[Row]) -> Iterator[str]:
    """Where no noise is expected, a repeat is most often a correction, or a file sent twice."""
    if study.definition.spec.noisy or not results:
        return
    twins = study.run(_TWINS, digests=list({row.digest for row in results}))
    earlier = {twin.digest for twin in twins if _counts(twin) and twin.number < rows[0].number}
    if repeats := [row for row in results if row.digest in earlier]:
        yield (
            f"{_named(repeats)} repeated what already had a result, and replicates count by "
            "their mean. To correct a result, tell its trial with `replace`, or exclude it."
        )


def _named(rows: Sequence[Row]) -> str:
    return f"Trial{'s' if len(rows) > 1 else ''} {listed([row.number for row in rows])}"
