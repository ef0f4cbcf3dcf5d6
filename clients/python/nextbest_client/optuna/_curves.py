"""A trial's intermediate values, as reports."""

import math

from optuna.trial import FrozenTrial

from .._blocking.trial import Trial
from .._reports import MAX_REPORTS, is_left_out, report_body
from .._values import JSON

MAX_SENT_AT_ONCE = 50
"""Each is a request. A curve that comes whole at the end of a trial is thinned to these."""


def send_reports(link: Trial, trial: FrozenTrial) -> None:
    """Those that the server lacks, past the last that it has."""
    last = link.reports[-1]["step"] if link.reports else -1
    for step in _thinned([s for s in trial.intermediate_values if s > last], MAX_SENT_AT_ONCE):
        if not is_left_out(_body(trial, step), link.reports):
            link.report(step, trial.intermediate_values[step])


def reports_of(trial: FrozenTrial) -> list[JSON]:
    """For an imported row."""
    steps = _thinned(list(trial.intermediate_values), MAX_REPORTS)
    return [_body(trial, step) for step in steps]


def _body(trial: FrozenTrial, step: int) -> JSON:
    return report_body(step, trial.intermediate_values[step], {}, {})


def _thinned(steps: list[int], most: int) -> list[int]:
    """Evenly, and with the last."""
    return sorted(steps)[:: -max(1, math.ceil(len(steps) / most))][::-1]
