"""Recording a running trial's progress, and saying whether it is worth going on."""

import numpy as np

from nextbest.optimize.curves import Curve, is_hopeless
from nextbest.spec.curves import Reports, with_report
from nextbest.spec.replies import Trial
from nextbest.spec.requests import Report
from nextbest.store.database import Database
from nextbest.store.tables import trials
from nextbest.studies.leases import not_pending
from nextbest.studies.records import change_trial, find_trial, lease, trial_reply
from nextbest.studies.scope import Row, StudyScope, rows_of, writing

_COMPLETE = (
    rows_of(trials, *trials.c["reports", "score"])
    .where(trials.c.score.is_not(None), ~trials.c.excluded, trials.c.reports.is_not(None))
    .order_by(trials.c.score.desc())
    .limit(32)
)


def report_progress(database: Database, name: str, reference: str, report: Report) -> Trial:
    """Like a heartbeat, it also revives an expired trial whose retry is not out."""
    with writing(database, name) as study:
        row = find_trial(study, reference)
        if row.status != "pending":
            raise not_pending(row, "it takes no reports")
        reports = with_report(row.reports or [], report, study.definition.goals)
        stop_step = None
        if _should_stop(study, row, reports):
            stop_step = reports[-1][0] if row.stop_step is None else row.stop_step
        renewed = lease(study, row.lease_seconds)
        row = change_trial(study, row, reports=reports, stop_step=stop_step, **renewed)
        return trial_reply(study, row)


def _should_stop(study: StudyScope, row: Row, reports: Reports) -> bool:
    goals = study.definition.goals
    if row.origin == "baseline" or row.task or len(goals.signs) > 1:
        return False
    if reports[-1][1] is None:
        return True
    ((name, sign),) = goals.signs.items()

    def curve(told: Reports, result: float = np.nan) -> Curve:
        points = np.array([(step, sign * each[name]) for step, each in told if each])
        return Curve(points[:, 0], points[:, 1], result)

    complete = [curve(*each) for each in study.run(_COMPLETE) if each.reports[-1][1]]
    return bool(complete) and is_hopeless(curve(reports), complete, complete[0].result)
