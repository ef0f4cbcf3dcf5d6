"""What a reader must know before acting on a plan."""

import math

from nextbest.errors import brief
from nextbest.optimize.contract import Doubt, Plan
from nextbest.spec.replies import ChangePlan, Repeats
from nextbest.spec.space import Settings
from nextbest.studies.messages.caveats import (
    awaiting_baseline,
    broken_bound,
    no_live_result,
    outlier_doubt,
    seems_spoilt,
    unsafe_trials,
)
from nextbest.studies.messages.guards import broken_guards
from nextbest.studies.messages.wording import ending_of, joined, on_tasks
from nextbest.studies.results.guards import amounts_at, verdicts_of
from nextbest.studies.results.replicates import Measured, Task, baseline_trials, measured_at
from nextbest.studies.results.standings import standings_of
from nextbest.studies.scope import StudyScope
from nextbest.studies.trials.records import find_trial

MAX_REPEATS = 30


def repeats_for(
    study: StudyScope, doubt: Doubt | None, live: Measured, task: Task
) -> Repeats | None:
    if doubt is None or doubt.row is None or live.missing or not doubt.repeats:
        return None
    rival = measured_at(study, study.settings_of(find_trial(study, str(doubt.row + 1))), task)
    numbers = [*live.trials.values(), *rival.trials.values()]
    return Repeats(trials=numbers, times=min(doubt.repeats, MAX_REPEATS))


def message_for(
    study: StudyScope, plan: Plan, reply: ChangePlan, live: Measured, result: Measured
) -> str | None:
    standings = standings_of(study)
    if waiting := standings.waiting(live.blend):
        return awaiting_baseline(study, waiting)
    breach = _breach(study, live)
    shown: list[int | None] = [*live.trials.values()]
    shown += map(result.trials.get, result.blend if reply.changes else ())
    outliers = outlier_doubt(study, "This plan", shown)
    spoilt = [row for row in plan.account.outliers if row + 1 in shown] if plan.account else []
    advice = "so the gain may be false. Check {them}, and exclude what is wrong."
    unmeasured = None
    if live.missing and standings.finished and not breach:
        unmeasured = f"No gain has been measured. {no_live_result(study, live.missing)}"
    return joined(
        breach,
        unmeasured,
        None if outliers else seems_spoilt(spoilt, advice),
        outliers or _verdict(study, plan, reply, live, result, must_move=breach is not None),
        None if plan.failed_check is None else _failed_check(study, plan.failed_check + 1, plan),
    )


def has_limits(study: StudyScope) -> bool:
    """On metrics, or on their parts."""
    return bool(study.definition.goals.guards.metrics or any(standings_of(study).bounds.values()))


def breach_of(study: StudyScope, settings: Settings | None, task: Task) -> str | None:
    """What a configuration's results on one task break: a bound, or else guards."""
    metrics, verdicts = measured_at(study, settings, task).by_task.get(task), verdicts_of(study)
    if metrics is None:
        return None
    breach = broken_bound(standings_of(study).bounds[task] or {}, metrics)
    if breach or verdicts is None:
        return breach
    return broken_guards(verdicts.limits[task], amounts_at(study, settings, task) or {})


def _breach(study: StudyScope, live: Measured) -> str | None:
    for task in live.by_task:
        if breach := breach_of(study, study.definition.space.baseline, task):
            return f"The live configuration breaks a constraint{on_tasks([task])}: {breach}."
    for row in baseline_trials(study, live.missing):
        if row.status == "infeasible" and not row.excluded:
            where = on_tasks([row.task])
            return f"The live configuration is infeasible{where}, by trial {row.number}."
    return None


def _verdict(
    study: StudyScope,
    plan: Plan,
    reply: ChangePlan,
    live: Measured,
    result: Measured,
    must_move: bool,
) -> str | None:
    gain = reply.gain if reply.predicted_gain is None else reply.predicted_gain
    if reply.changes and gain is not None and gain < 0 and not (plan.doubt and plan.doubt.repeats):
        loss = f"{-gain:.3g} worse than the live configuration in {brief(reply.objective)}"
        return f"This plan {'mends that, but ' * must_move}is expected to be {loss}."
    check = f"it{on_tasks(result.missing)} before you apply it." if result.missing else None
    if plan.doubt:
        return _doubt(plan.doubt, reply, check, live.is_average)
    if reply.changes:
        if check and has_limits(study):
            return f"That it keeps the limits on metrics is only predicted: run {check}"
        has_tasks = study.definition.space.tasks
        return f"Its gain is only predicted: run {check}" if check and has_tasks else None
    if plan.is_cut_short:
        found = "Nothing that mends this" if must_move else "No gain"
        larger = "The best one" if plan.source is None else f"Trial {plan.source + 1}"
        return (
            f"{found} has been found within so few changes. {larger} makes more: "
            "allow more changes, or go on with the study."
        )
    return _unfinished(study, live, must_move)


def _doubt(doubt: Doubt, reply: ChangePlan, check: str | None, is_average: bool) -> str:
    """`check` says where the plan has yet to be run."""
    expected = f"{doubt.gain.mean:+.3g} ± {doubt.gain.sd:.2g} in {brief(reply.objective)}"
    subject = f"a configuration that has not been run{' on every task' * is_average}"
    if doubt.row is not None:
        subject = f"{'the configuration of ' * is_average}trial {doubt.row + 1}"
    outcome = "" if reply.changes else ", so no change is planned"
    if not doubt.repeats:
        words = f"Of {subject}, the model expects {expected} over the live configuration"
        if not reply.changes:
            return f"{words}{outcome}."
        advice = f" Run {check}" if check else ""
        return f"{words}, which its own error could explain.{advice}"
    both = f"repeat {subject} and the live configuration{' on every task' * is_average}"
    if doubt.repeats == 1:
        settle = f"To settle it, {both} once each, or more often if the results vary"
    elif doubt.repeats > MAX_REPEATS:
        settle = f"So slight a gain is hard to settle. To try, {both} {MAX_REPEATS} times each"
    else:
        settle = f"To settle it, {both} {doubt.repeats} times each"
    source = "the model expects" if reply.baseline.predicted else "its results give"
    return (
        f"Noise could explain the lead of {subject}: {source} {expected} over the live "
        f"configuration{outcome}. {settle}: add `--queue` to this `nextbest plan` command."
    )


def _failed_check(study: StudyScope, number: int, plan: Plan) -> str:
    if plan.source == number - 1:
        return f"Trial {number}, which ran this plan, failed. Find out why before you apply it."
    outcome = ending_of(find_trial(study, str(number)).status)
    rest = "; this plan is the next best" if plan.steps else ""
    return f"Trial {number} promised more within so few changes, but {outcome}{rest}."


def _unfinished(study: StudyScope, live: Measured, must_move: bool) -> str | None:
    """What keeps an empty plan from meaning that the live configuration can't be beaten."""
    standings = standings_of(study)
    unsafe = standings.finished - len(standings.candidates)
    told = {task: study.definition.goals.columns(own)[0] for task, own in live.by_task.items()}
    has_unsafe_gain = any(standings.has_unsafe_gain(t, told.get(t, -math.inf)) for t in live.blend)
    if 2 * unsafe <= standings.finished and not has_unsafe_gain:
        return None
    found = "Nothing safe" if must_move else "No safe gain"
    return f"{found} has been found yet: {unsafe_trials(study, standings)}. Go on with the study."
