"""What a trial is told, checked against its study: its result, and its reports on the way."""

from bisect import bisect_left
from collections.abc import Container, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from nextbest import limits
from nextbest.errors import InvalidError, brief
from nextbest.spec.fields import json_bytes
from nextbest.spec.goals import Goals
from nextbest.spec.replies import Reported
from nextbest.spec.requests import FinalStatus, FollowerAnswer, Parts, Report, ToldResult
from nextbest.spec.space import Space

# As a share of a parameter's range: how far past a bound a solver's answer may end.
SOLVER_TOLERANCE = 1e-6

Reports = list[list[Any]]
"""By rising step: the step and its metrics, which are None if the run had diverged."""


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


def with_report(reports: Reports, report: Report, goals: Goals) -> Reports:
    """It replaces any of the same step."""
    entry = [report.step, _metrics_of(report, goals, "")]
    place = bisect_left(reports, report.step, key=itemgetter(0))
    is_known = place < len(reports) and reports[place][0] == report.step
    if not is_known and len(reports) >= limits.REPORTS_PER_TRIAL:
        raise InvalidError.at(
            "step",
            f"the limit is {limits.REPORTS_PER_TRIAL:,} reports a trial; report less often, and "
            "keep this trial's lease with heartbeats",
            "too_many_reports",
        )
    return [*reports[:place], entry, *reports[place + is_known :]]


def stored_reports(reports: Sequence[Report] | None, goals: Goals) -> Reports | None:
    """Those of an imported row."""
    numbered = enumerate(reports or ())
    by_step = {each.step: _metrics_of(each, goals, f"reports[{n}].") for n, each in numbered}
    return [[step, by_step[step]] for step in sorted(by_step)] or None


def reports_reply(reports: Reports | None, goals: Goals) -> list[Reported]:
    only = goals.objectives[0] if len(goals.objectives) == 1 else None
    return [
        Reported(step, told.get(only), told, False) if told else Reported(step, None, {}, True)
        for step, told in reports or ()
    ]


def _metrics_of(report: Report, goals: Goals, prefix: str) -> dict[str, float] | None:
    metrics = {name: told for name, told in (report.metrics or {}).items() if told is not None}
    if report.diverged:
        if metrics or report.value is not None:
            raise InvalidError.at(
                f"{prefix}diverged", "takes the place of a value; drop one or the other"
            )
        return None
    metrics = goals.with_value(metrics, report.value, f"{prefix}value")
    if metrics.keys().isdisjoint(goals.objectives):
        raise InvalidError.at(
            prefix + ("metrics" if metrics else "value"),
            f"a report needs a number for {' or '.join(map(brief, goals.objectives))}, "
            "or else `diverged`",
        )
    if json_bytes(metrics) > limits.REPORT_BYTES:
        raise InvalidError.at(
            f"{prefix}metrics", f"the limit is {limits.REPORT_BYTES // 1024} KiB in a report"
        )
    return metrics
