"""What a reader must know before acting on a plan."""

import math

from nextbest.errors import brief
from nextbest.optimize.contract import Doubt, Plan
from nextbest.spec.replies import ChangePlan, Performance, Repeats
from nextbest.studies.baseline import Measured, baseline_trials
from nextbest.studies.messages import (
    awaiting_baseline,
    broken_bound,
    joined,
    no_live_result,
    outlier_doubt,
    unsafe_trials,
)
from nextbest.studies.records import find_trial
from nextbest.studies.scope import StudyScope
from nextbest.studies.standings import standings_of

MAX_REPEATS = 30
_UNCHECKED_LIMITS = (
    "That it keeps the limits on metrics is only predicted: run it before you apply it."
)


def repeats_for(doubt: Doubt | None, live: Measured | None) -> Repeats | None:
    if doubt is None or doubt.row is None or live is None or not doubt.repeats:
        return None
    return Repeats(trials=[live.trial, doubt.row + 1], times=min(doubt.repeats, MAX_REPEATS))


def message_for(study: StudyScope, plan: Plan, reply: ChangePlan) -> str | None:
    standings, live = standings_of(study), reply.baseline
    if standings.bounds is None:
        return awaiting_baseline(study)
    breach = _breach(study, live)
    shown = [live.trial] * (live.trial is not None) + [reply.result.trial] * bool(reply.changes)
    outliers = outlier_doubt(study, "This plan", shown)
    is_unmeasured = live.trial is None and standings.finished and not breach
    return joined(
        breach,
        f"No gain has been measured. {no_live_result(study)}" if is_unmeasured else None,
        outliers or _verdict(study, plan, reply, must_move=breach is not None),
        None if plan.failed_check is None else _failed_check(study, plan.failed_check + 1, plan),
    )


def _breach(study: StudyScope, live: Performance) -> str | None:
    if live.metrics:
        breach = broken_bound(standings_of(study).bounds or {}, live.metrics)
        return breach and f"The live configuration breaks a constraint: {breach}."
    for row in baseline_trials(study):
        if row.status == "infeasible" and not row.excluded:
            return f"The live configuration is infeasible, by trial {row.number}."
    return None


def _verdict(study: StudyScope, plan: Plan, reply: ChangePlan, must_move: bool) -> str | None:
    gain = reply.gain if reply.predicted_gain is None else reply.predicted_gain
    if reply.changes and gain is not None and gain < 0 and not (plan.doubt and plan.doubt.repeats):
        loss = f"{-gain:.3g} worse than the live configuration in {brief(reply.objective)}"
        return f"This plan {'mends that, but ' * must_move}is expected to be {loss}."
    if plan.doubt:
        return _doubt(plan.doubt, reply)
    if reply.changes:
        is_checked = reply.simulated or not standings_of(study).bounds
        return None if is_checked else _UNCHECKED_LIMITS
    if plan.source is not None:
        found = "Nothing that mends this" if must_move else "No gain"
        return (
            f"{found} has been found within so few changes. Trial {plan.source + 1} makes more: "
            "allow more changes, or go on with the study."
        )
    return _unfinished(study, reply.baseline, must_move)


def _doubt(doubt: Doubt, reply: ChangePlan) -> str:
    expected = f"{doubt.gain.mean:+.3g} ± {doubt.gain.sd:.2g} in {brief(reply.objective)}"
    subject = "a configuration that has not been run"
    if doubt.row is not None:
        subject = f"trial {doubt.row + 1}"
    outcome = "" if reply.changes else ", so no change is planned"
    if not doubt.repeats:
        words = f"Of {subject}, the model expects {expected} over the live configuration"
        if not reply.changes:
            return f"{words}{outcome}."
        advice = "" if reply.simulated else " Run it before you apply it."
        return f"{words}, which its own error could explain.{advice}"
    both = f"repeat {subject} and the live configuration"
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
    outcome = "failed" if find_trial(study, str(number)).status == "failed" else "was infeasible"
    rest = "; this plan is the next best" if plan.steps else ""
    return f"Trial {number} promised more within so few changes, but {outcome}{rest}."


def _unfinished(study: StudyScope, live: Performance, must_move: bool) -> str | None:
    """What keeps an empty plan from meaning that the live configuration can't be beaten."""
    standings = standings_of(study)
    unsafe = standings.finished - len(standings.candidates)
    to_beat = study.definition.goals.columns(live.metrics)[0] if live.metrics else -math.inf
    has_unsafe_gain = (standings.means[~standings.feasible, 0] > to_beat).any()
    if 2 * unsafe <= standings.finished and not has_unsafe_gain:
        return None
    found = "Nothing safe" if must_move else "No safe gain"
    return f"{found} has been found yet: {unsafe_trials(standings)}. Go on with the study."
