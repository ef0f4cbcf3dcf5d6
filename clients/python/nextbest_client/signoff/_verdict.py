"""Whether a plan is fit to sign, and the few figures to judge it by."""

from .._plan_runs import stops_of
from .._replies import Plan, StudyRecord, own_changes
from .._wording import counted
from ._areas import guarded_areas, worst_area
from ._document import Figure, Tone, Verdict, share_of, text_of
from ._evidence import has_costs


def verdict_on(study: StudyRecord, plan: Plan) -> Verdict:
    """The service offers no stage whose result breaks a limit, so one with a result is safe."""
    if not plan.changes:
        return Verdict("No changes: there is nothing to sign", [], "plain", plan.message, "")
    if gaps := _gaps(study, plan):
        headline = "Not checked: do not roll this plan out yet"
        return Verdict(headline, gaps, "bad", plan.message, "NOT CHECKED")
    has_limits = any(constraint["type"] == "metric" for constraint in study.constraints)
    headline = "Every stage is simulated" if plan.stages else "The whole plan is simulated"
    reasons = ["The study sets no limit on any metric, so no result was held to one."]
    if has_limits:
        headline += " and safe"
        guards = len(guarded_areas(plan))
        among = f", including {counted(guards, 'guard')} on areas" if guards else ""
        subject = "each stage" if plan.stages else "it"
        reasons = [f"In the simulator, {subject} keeps every limit of the study{among}."]
        reasons += ["The work may stop after any stage."] * (len(plan.stages) > 1)
    if not plan.stages and plan.changes[-1].step > 1:
        reasons.append("It has no stages: what lies part of the way is only predicted.")
    if plan.gain is None:
        reasons.append("Its gain is not measured, for want of the live configuration's result.")
    if plan.message or plan.gain is None:
        return Verdict(f"{headline}, with a warning", reasons, "warn", plan.message, "")
    return Verdict(headline, reasons, "good", None, "")


def _gaps(study: StudyRecord, plan: Plan) -> list[str]:
    """Why the plan does not count as checked."""
    gaps, areas = [], guarded_areas(plan)
    where = "" if plan.result.trials is None else " on every task"
    if waiting := [str(stage.stage) for stage in plan.stages if stage.metrics is None]:
        which = f"Stages {_listed(waiting)} have" if waiting[1:] else f"Stage {waiting[0]} has"
        gaps.append(f"{which} not been simulated{where}, and may not be safe.")
    elif not plan.simulated:
        gaps.append(f"The plan has not been simulated{where}: its effect is only predicted.")
    elif study.guarded_metrics and (not areas or any(a.part.planned is None for a in areas)):
        gaps.append("Not every guarded area has a result.")
    if broken := sum(area.breaks for area in areas):
        verb = "breaks" if plan.simulated else "is predicted to break"
        gaps.append(f"It {verb} {counted(broken, 'guard')}.")
    return gaps


def figures_of(study: StudyRecord, plan: Plan) -> list[Figure]:
    areas = [worst_area(area) for area in guarded_areas(plan)[:1]]
    if not plan.changes:
        return areas
    stops = stops_of(plan)
    done = sum(stop.metrics is not None for stop in stops)
    size = f"In {counted(len(stops), 'stage')}" if plan.stages else "Without stages"
    if plan.stages and has_costs(study):
        size += f", costing {text_of(sum(stage.cost for stage in plan.stages), 'count')}"
    figures = [
        _gain(study, plan),
        *areas,
        Figure("Changes", len(own_changes(plan.changes)), "count", f"{size}."),
    ]
    if plan.stages:
        tone: Tone = "plain" if done == len(stops) else "bad"
        trials = [str(stop.trial) for stop in stops if stop.trial is not None]
        note = f"In trial{'s' * (len(trials) > 1)} {_listed(trials)}." if trials else ""
        figures.append(Figure("Stages simulated", f"{done} of {len(stops)}", "text", note, tone))
    return figures


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _gain(study: StudyRecord, plan: Plan) -> Figure:
    """A result is compared with a result, and a prediction with a prediction."""
    name, sides = plan.objective, (plan.baseline, plan.result)
    told = [side.metrics[name] for side in sides if side.metrics]
    guesses = [guess.mean for side in sides if (guess := (side.predicted or {}).get(name))]
    is_measured = len(told) == len(sides)
    if not is_measured and len(guesses) < len(sides):
        return Figure(f"Gain in {name}", "Not known", "text", "No result or prediction.", "warn")
    before, after = told if is_measured else guesses
    sign = 1 if study.objectives[name] == "maximize" else -1
    source = "Simulated" if is_measured else "Only predicted"
    note = f"{source}: from {text_of(before, 'amount')} to {text_of(after, 'amount')}."
    if is_measured and study.noisy and plan.predicted_gain is not None:
        note += f" Results are noisy: the model expects {text_of(plan.predicted_gain, 'gain')}."
    title = f"Gain in {name}" if is_measured else f"Predicted gain in {name}"
    gain, share = sign * (after - before), share_of(sign * after, sign * before)
    tone: Tone = "bad" if gain < 0 else "plain" if is_measured else "warn"
    if share is None:
        return Figure(title, gain, "gain", note, tone)
    return Figure(title, share, "share", note, tone)
