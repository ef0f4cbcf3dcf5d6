"""A tell, checked against its study."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from nextbest.errors import InvalidError, brief
from nextbest.spec.goals import Goals
from nextbest.spec.requests import FinalStatus, FollowerAnswer, Parts, ToldResult
from nextbest.spec.space import Space

# As a share of a parameter's range: how far past a bound a solver's answer may end.
SOLVER_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Result:
    """What decides whether two tells are the same. Each field is a column of the trial."""

    status: FinalStatus
    metrics: dict[str, float | None] | None = None
    standard_errors: dict[str, float] | None = None
    parts: Parts | None = None
    follower: dict[str, Any] | None = None


def result_of(
    tell: ToldResult, goals: Goals, follower: Space | None, excused: Container[str] = ()
) -> Result | None:
    """None when the tell says nothing about how the trial went. It may lack `excused` metrics."""
    answer = _follower_answer(tell.follower, follower)
    has_numbers = (
        tell.value is not None or tell.metrics is not None or tell.standard_errors or tell.parts
    )
    if tell.status in ("failed", "infeasible", "stopped"):
        if has_numbers:
            raise InvalidError.at(
                "status", f"{tell.status} takes the place of a result; drop one or the other"
            )
        return Result(tell.status, follower=answer)
    if not (has_numbers or answer or tell.status):
        return None
    metrics = _all_metrics(tell, goals, excused)
    for name in tell.standard_errors or ():
        if metrics.get(name) is None:
            raise InvalidError.at("standard_errors", f"{brief(name)} is not a told metric")
    return Result("complete", metrics, tell.standard_errors or None, tell.parts or None, answer)


def _all_metrics(
    tell: ToldResult, goals: Goals, excused: Container[str]
) -> dict[str, float | None]:
    metrics = goals.with_value(tell.metrics or {}, tell.value)
    for name in goals.signs:
        if name not in metrics and name not in excused:
            role = "objective" if name in goals.objectives else "constrained metric"
            raise InvalidError.at("metrics", f"lacks the {role}, {brief(name)}")
    if all(number is None for number in metrics.values()):
        raise InvalidError.at("metrics", "are all null; if nothing was measured, tell it as failed")
    return metrics


def _follower_answer(answer: FollowerAnswer | None, space: Space | None) -> dict[str, Any] | None:
    if answer is None:
        return None
    if space is None:
        raise InvalidError.at("follower", "this study has no follower; leave it out")
    settings = space.settings_of(
        answer.parameters, field="follower.parameters", tolerance=SOLVER_TOLERANCE
    )
    return {"settings": settings, "value": answer.value}
