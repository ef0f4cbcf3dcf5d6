"""The insights and predictions: what to ask of a worker, and its findings in the user's terms."""

import math
import sys
from collections.abc import Sequence
from functools import partial

from nextbest.errors import InvalidError, brief
from nextbest.optimize.contract import Outlook, Prediction
from nextbest.optimize.diagnostics import findings
from nextbest.spec import insights
from nextbest.spec.fields import Value
from nextbest.spec.goals import Bounds
from nextbest.spec.insights import Insights, Predicted, PredictRequest
from nextbest.spec.parameters.scales import Scale
from nextbest.spec.space import Settings
from nextbest.studies.definition import Definition
from nextbest.studies.messages.caveats import (
    HAIR_IN_SDS,
    awaiting_baseline,
    broken_bound,
    outlier_doubt,
)
from nextbest.studies.messages.guards import guard_risk
from nextbest.studies.messages.wording import joined
from nextbest.studies.questions import Question
from nextbest.studies.results.replicates import Task, measured_at
from nextbest.studies.results.standings import standings_of
from nextbest.studies.scope import StudyScope
from nextbest.studies.trials.records import Fields

REASONS: dict[findings.Ground, str] = {
    "early": "It is too early to tell: the search has hardly gone beyond its initial design.",
    "nothing_feasible": "No result keeps the constraints yet.",
    "all_equal": "Every result is the same, so the model has nothing to go on. Check that the "
    "simulator applies the parameters.",
    "promising": "{trial} is expected to {gain}, which is {share} of the results' standard "
    "deviation.",
    "poor_model": "The model expects little more, but it is not exact enough to rule out a better "
    "configuration.",
    "improving": "The model expects little more, but the last {patience} results still brought an "
    "improvement.",
    "unexplored": "The last {patience} results brought next to nothing, but the model knows too "
    "little of the other configurations to rule out a better one.",
    "settled": "The last {patience} results brought next to nothing, and the model expects no "
    "other configuration to improve {objectives} noticeably.",
    "exhausted": "Every configuration has been tried.",
}
WARNING = "{cause}: its importances, effects and interactions may mislead."
LEARNT_TOO_LITTLE = "The model has learnt too little about {metric}"
POOR_RECORD = "The model's latest predictions of {metric} have not come true"
MAY_FAIL = "This configuration lies among trials that failed, were infeasible or were far worse."


def insights_question(metric: str | None) -> Question[Insights]:
    return Question("insights", Insights, partial(_choose_column, metric))


def prediction_question(request: PredictRequest) -> Question[Predicted]:
    return Question("prediction", Predicted, partial(_in_full, request))


def _choose_column(metric: str | None, study: StudyScope) -> Fields:
    modelled, guarded = list(study.definition.goals.signs), study.definition.goals.guards.metrics
    if metric is not None and metric not in modelled:
        fault = "is not modelled; name an objective or a constrained metric"
        if metric in guarded:
            fault = "is modelled only part by part; name an objective or a total that has limits"
        raise InvalidError.at("metric", f"{brief(metric)} {fault}: {brief(modelled)}")
    return {"column": 0 if metric is None else modelled.index(metric)}


def _in_full(request: PredictRequest, study: StudyScope) -> Fields:
    space = study.definition.space
    live = {} if space.baseline is None else space.configuration_of(space.baseline)
    settings = space.settings_of(live | request.parameters)
    space.task_level(request.task)
    return {"parameters": space.configuration_of(settings), "on_task": request.task}


def predicted_from(
    study: StudyScope, outlook: Outlook, task: Task, settings: Settings
) -> Predicted:
    goals, fault = study.definition.goals, study.definition.validator.fault_of(settings)
    estimates = goals.estimates(outlook.predictions)
    live = study.definition.space.baseline if goals.follow_baseline else None
    bounds = goals.bounds(measured_at(study, live, task).metrics)
    means = {name: estimate["mean"] for name, estimate in (estimates or {}).items()}
    breach = broken_bound(bounds, _clearly_outside(bounds, estimates or {}))
    is_far = any(each.is_far(means.get(each.metric)) for each in standings_of(study).outliers)
    message = joined(
        fault and f"This configuration {fault}.",
        breach and f"It is expected to break a constraint: {breach}.",
        guard_risk(study, settings, task, outlook.parts) if estimates else None,
        MAY_FAIL if outlook.may_fail else None,
        outlier_doubt(study, "This prediction", [None]) if is_far else None,
    )
    return Predicted.model_validate({"predicted": estimates, "message": message})


def _clearly_outside(bounds: Bounds, estimates: dict[str, dict[str, float]]) -> dict[str, float]:
    return {
        name: each["mean"]
        for name, (low, high) in bounds.items()
        if (each := estimates.get(name))
        and max(low - each["mean"], each["mean"] - high) > HAIR_IN_SDS * each["sd"]
    }


def insights_from(study: StudyScope, found: findings.Findings) -> Insights:
    terms = _Terms(study.definition, found.column)
    stopping = terms.stopping(found.advice) if found.advice else None
    if stopping and stopping.advice == "stop":
        standings = standings_of(study)
        # The search has not kept limits that are not known yet.
        if waiting := standings.waiting(standings.bounds):
            stopping.advice, stopping.reason = "continue", awaiting_baseline(study, waiting)
    return Insights(
        objective=terms.metric,
        results=found.results,
        effects=[terms.effect(each) for each in found.effects if terms.is_free(each.axis)],
        interactions=list(map(terms.interaction, found.interactions)),
        model=terms.quality(found.quality) if found.quality else None,
        stopping=stopping,
        surface=terms.surface(found.surface) if found.surface else None,
        supernodes=[[terms.names[axis] for axis in axes] for axes in found.supernodes],
    )


class _Terms:
    """Axes as names, levels as values, and a column as its metric, which may be minimised."""

    def __init__(self, definition: Definition, column: int) -> None:
        self._space, self._goals = definition.space, definition.goals
        self.names = self._space.name_at
        self._whens = {each.name: each.when for each in definition.spec.parameters}
        self.metric, self._sign = list(self._goals.signs.items())[column]

    def is_free(self, axis: int) -> bool:
        """A parameter that has been locked since keeps its axis, for its earlier values."""
        return self._space.stated.scales[self.names[axis]].size > 1

    def effect(self, effect: findings.Effect) -> insights.Effect:
        return insights.Effect(
            parameter=self.names[effect.axis],
            importance=effect.importance,
            values=self._values(effect.axis, effect.levels),
            when=self._whens.get(self.names[effect.axis]),
            **self._moments(effect.curve),
        )

    def interaction(self, pair: findings.Interaction) -> insights.Interaction:
        return insights.Interaction(
            source=self.names[pair.source],
            target=self.names[pair.target],
            strength=pair.strength,
            graph_weight=pair.graph_weight,
        )

    def quality(self, quality: findings.Quality) -> insights.ModelQuality:
        left_out = [
            insights.LeftOut(
                trial=check.row + 1,
                result=self._sign * check.result,
                mean=_clipped(self._sign * check.prediction.mean),
                sd=_clipped(check.prediction.sd),
            )
            for check in quality.checks
        ]
        record = quality.record
        cause = POOR_RECORD if record and record.is_poor else LEARNT_TOO_LITTLE
        warning = WARNING.format(cause=cause.format(metric=brief(self.metric)))
        return insights.ModelQuality(
            leave_one_out=left_out,
            r_squared=quality.r_squared,
            coverage=quality.coverage,
            known=quality.known,
            record=insights.TrackRecord(**vars(record)) if record else None,
            trust=quality.trust,
            warning=warning if quality.trust == "low" else None,
        )

    def stopping(self, advice: findings.Advice) -> insights.Stopping:
        return insights.Stopping(
            advice="stop" if advice.stop else "continue",
            expected_improvement=_clipped(advice.gains[0]),
            objective=self._goals.objectives[0],
            reason=self._reason(advice),
        )

    def surface(self, surface: findings.Surface) -> insights.Surface:
        return insights.Surface(
            parameters=[self.names[axis] for axis in surface.axes],
            values=list(map(self._values, surface.axes, surface.levels)),
            acquisition=surface.acquisition,
            **self._moments(surface.predictions),
        )

    def _reason(self, advice: findings.Advice) -> str:
        gains = zip(self._goals.objectives, advice.gains, strict=True)
        steps = [f"{brief(name)} by {_clipped(gain):.2g}" for name, gain in gains]
        gain = f"improve {' and '.join(steps)}"
        return REASONS[advice.ground].format(
            trial="One more trial on each task" if self._space.tasks else "The best next trial",
            gain=gain if len(steps) == 1 else f"extend the Pareto front by enough to {gain}",
            share=f"{advice.share:.1%}",
            objectives=" or ".join(map(brief, self._goals.objectives)),
            patience=advice.patience,
        )

    def _values(self, axis: int, levels: Sequence[int]) -> list[Value]:
        scale = self._space.scales[self.names[axis]]
        return list(map(scale.value_at, levels)) if isinstance(scale, Scale) else []

    def _moments(self, predictions: Sequence[Prediction]) -> dict[str, list[float]]:
        return {
            "mean": [_clipped(self._sign * each.mean) for each in predictions],
            "sd": [_clipped(each.sd) for each in predictions],
        }


def _clipped(number: float) -> float:
    """Differences of results near the largest float can overflow, and JSON has no infinity."""
    return number if math.isfinite(number) else math.copysign(sys.float_info.max, number)
