"""A trial's reports: checked against the study, as they are stored, and as a reply has them."""

from bisect import bisect_left
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from nextbest import limits
from nextbest.errors import InvalidError, brief
from nextbest.spec.fields import json_bytes
from nextbest.spec.goals import Goals
from nextbest.spec.replies import Reported
from nextbest.spec.requests import Report

Reports = list[list[Any]]
"""By rising step: the step and its metrics, which are None if the run had diverged."""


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
