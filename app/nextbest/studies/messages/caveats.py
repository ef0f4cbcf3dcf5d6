"""What a reader must know before acting on `best`, a plan or a prediction."""

import json
from collections.abc import Mapping, Sequence
from itertools import chain

from nextbest.errors import brief
from nextbest.spec.constraints.guards import Breach
from nextbest.spec.goals import Bounds, Metrics, keeps
from nextbest.store.tables import trials
from nextbest.studies.messages.wording import grouped, listed, named, on_tasks, trials_named
from nextbest.studies.results.guards import verdicts_of
from nextbest.studies.results.replicates import Task, baseline_trials
from nextbest.studies.results.standings import Outliers, Standings, standings_of
from nextbest.studies.scope import StudyScope, rows_of
from nextbest.studies.trials.records import NUMBERS_AT_ONCE, numbered_trials

HAIR_IN_SDS = 0.25
"""A metric that sits on its limit is predicted a hair to either side of it."""

_RULED_OUT = rows_of(trials, trials.c.number).where(trials.c.outside).limit(1)


def awaiting_baseline(study: StudyScope, tasks: Sequence[Task]) -> str:
    verdicts = verdicts_of(study)
    gaps = {task: verdicts.by_task[task].gaps for task in tasks} if verdicts else {}
    if bare := [task for task in tasks if not gaps.get(task)]:
        waiting = "The relative constraints need the baseline's result, and the baseline has none"
        return f"{waiting}{on_tasks(bare)}. {no_live_result(study, bare)}"
    return about_gaps(gaps)


def about_gaps(gaps: Mapping[Task, Sequence[Breach]]) -> str:
    """Of what the baseline's result lacks, on some tasks."""
    lacks = list(dict.fromkeys(chain(*gaps.values())))
    return (
        f"The relative guards need the baseline's parts, and its result{on_tasks([*gaps])} "
        f"{lacked(lacks)}. Import it again, {with_parts(lacks[0])}."
    )


def lacked(lacks: Sequence[Breach]) -> str:
    """`has no parts of 'load'`, or `lacks the 'load' of 'A' and 'B'`"""
    return listed(
        [
            f"has no parts of {brief(metric)}"
            if None in parts
            else f"lacks the {brief(metric)} of {named(parts)}"
            for metric, parts in grouped((each.metric, each.part) for each in lacks).items()
        ]
    )


def with_parts(like: Breach) -> str:
    part, metric = (
        json.dumps(each, ensure_ascii=False) for each in (like.part or "NAME", like.metric)
    )
    return f"with `parts` such as {{{part}: {{{metric}: ...}}}}"


def no_live_result(study: StudyScope, tasks: Sequence[Task]) -> str:
    """Why the baseline has none on these, and how it gets one."""
    if not (rows := baseline_trials(study, tasks)):
        return f"Run the live configuration{on_tasks(tasks)}, or import its result."
    ran = f"Trial {rows[-1].number}, which ran the live configuration{on_tasks([rows[-1].task])},"
    if rows[-1].excluded:
        return f"{ran} is excluded: restore it, or import the right result."
    if rows[-1].status == "failed":
        return f"{ran} failed: tell it a result, or import one."
    if rows[-1].status == "stopped":
        return f"{ran} was stopped early: queue it again, or import its result."
    if rows[-1].metrics:
        lacking = named(study.definition.goals.unmeasured(rows[-1].metrics))
        return f"{ran} did not measure {lacking}: correct its result, or import another."
    return f"{ran} was infeasible: if that is wrong, exclude it and import a result."


def broken_bound(bounds: Bounds, metrics: Metrics) -> str | None:
    """`its "load" is 3, and must be at most 2`"""
    for name, (low, high) in bounds.items():
        if name in metrics and not keeps({name: (low, high)}, metrics):
            limit = missed(metrics[name], low, high)
            return f"its {brief(name)} is {metrics[name]:.6g}, and must be {limit}"
    return None


def missed(amount: float, low: float, high: float) -> str:
    return f"at least {low:.6g}" if amount < low else f"at most {high:.6g}"


def outlier_doubt(study: StudyScope, subject: str, shown: Sequence[int | None]) -> str | None:
    """A mistyped result becomes the best, and the model may well fit it.

    None among the trials `shown` stands for a prediction, on which any result may bear.
    """
    standings, numbers = standings_of(study), [trial for trial in shown if trial is not None]
    for each in standings.outliers:
        bears = (
            len(numbers) < len(shown) or standings.are_replicates(numbers, [*each.results]).any()
        )
        if bears and not _were_foreseen(study, each):
            return _about_outliers(subject, each)
    return None


def seems_spoilt(rows: Sequence[int], consequence: str) -> str | None:
    """Of rows of the history that a model leaves out."""
    if not rows:
        return None
    verb, them = ("looks", "it") if len(rows) == 1 else ("look", "them")
    subject = trials_named([row + 1 for row in rows]).capitalize()
    return f"{subject} {verb} spoilt, {consequence.format(them=them)}"


def _were_foreseen(study: StudyScope, outliers: Outliers) -> bool:
    """A leap that the model predicted before it was measured is no slip."""
    middle = outliers.low / 2 + outliers.high / 2
    for row in numbered_trials(study, [*outliers.results][-NUMBERS_AT_ONCE:], trials.c.predicted):
        if expected := (row.predicted or {}).get(outliers.metric):
            error = abs(expected["mean"] - outliers.results[row.number])
            if error < abs(expected["mean"] - middle):
                return True
    return False


def _about_outliers(subject: str, outliers: Outliers) -> str:
    numbers, values = list(outliers.results), [f"{each:.6g}" for each in outliers.results.values()]
    verb, check = (
        ("is", "Check it, and exclude it if it is wrong.")
        if len(numbers) == 1
        else ("are", "Check them, and exclude those that are wrong.")
    )
    return (
        f"{subject} rests on {trials_named(numbers)}, whose {brief(outliers.metric)} of "
        f"{listed(values)} {verb} far from the others ({outliers.low:.6g} to {outliers.high:.6g}). "
        f"{check}"
    )


def unsafe_trials(study: StudyScope, standings: Standings) -> str:
    unsafe = standings.finished - len(standings.candidates)
    causes = "broke a constraint" + ", lacked a metric" * standings.has_partial
    if study.spec_revision > 1 and study.run(_RULED_OUT).first():
        causes = f"were ruled out by a change of the spec, {causes}"
    causes += " or failed"
    if standings.stopped:
        causes = "were stopped early" + f", {causes}" * (standings.stopped < unsafe)
    return f"{unsafe:,} of {standings.finished:,} finished trials {causes}"
