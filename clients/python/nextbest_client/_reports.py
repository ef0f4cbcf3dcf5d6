"""The body of a report, and which of very many are sent."""

import math
from collections.abc import Mapping, Sequence
from typing import SupportsFloat

from ._results import Result, tell_body
from ._values import JSON, plain

MAX_REPORTS = 1_000
# How long an evaluation of `optimize` waits for a server that is down, and how long it then goes on
# without reporting.
REPORT_SECONDS, SILENT_SECONDS = 3.0, 10.0


def report_body(
    step: SupportsFloat, result: Result | None, fields: JSON, objectives: Mapping[str, str]
) -> JSON:
    """JSON has no NaN or infinity. In an objective they mean that the run has diverged."""
    body: JSON = plain({"step": step} | tell_body(result, fields))
    metrics = body.get("metrics")
    if isinstance(metrics, dict):
        body["metrics"] = {name: each for name, each in metrics.items() if not _is_lost(each)}
    judged = [metrics.get(name) for name in objectives] if isinstance(metrics, dict) else []
    if any(map(_is_lost, [body.get("value"), *judged])):
        return {"step": body["step"], "diverged": True}
    return body


def is_left_out(body: JSON, reports: Sequence[JSON]) -> bool:
    """Once half of a trial's room is used, its reports are spaced ever more widely."""
    room, step = MAX_REPORTS - len(reports), body["step"]
    if room > MAX_REPORTS // 2 or not isinstance(step, int | float):
        return False
    first, last = reports[0]["step"], reports[-1]["step"]
    if step <= last:
        return not room and all(each["step"] != step for each in reports)
    is_news = room and body.get("diverged") and not reports[-1]["diverged"]
    return not is_news and bool((step - last) * room < last - first)


def _is_lost(number: object) -> bool:
    return isinstance(number, float) and not math.isfinite(number)
