"""Recording a running trial's progress, and saying whether it is worth going on."""

from nextbest.spec.replies import Trial
from nextbest.spec.requests import Report
from nextbest.spec.results import Reports, with_report
from nextbest.store.database import Database
from nextbest.studies.results.choices import has_unproven_choice
from nextbest.studies.results.curves import experience_on, run_of
from nextbest.studies.results.replicates import Task, replicates
from nextbest.studies.scope import Row, StudyScope, writing
from nextbest.studies.trials.leases import not_pending
from nextbest.studies.trials.records import change_trial, find_trial, lease, trial_reply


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
    definition = study.definition
    experience = experience_on(study, definition.space.task_level(row.task) or 0)
    run = run_of(reports, definition.goals)
    if not experience.should_stop(run) or _is_needed(study, row):
        return False
    return run.has_diverged or not has_unproven_choice(study, row)


def _is_needed(study: StudyScope, row: Row) -> bool:
    """Whether its result is wanted however poor it is: to compare with, or to check another."""
    if row.outside:
        return False
    spec, space, settings = study.definition.spec, study.definition.space, study.settings_of(row)
    if space.baseline and space.identity_of(settings, None) == space.identity_of(
        space.baseline, None
    ):
        return True
    # Pairs say whether a proxy agrees with the target.
    if not spec.judges(row.task) and replicates(study, settings, [spec.target]):
        return True
    tasks: list[Task] = [*space.tasks] if spec.is_average else [row.task]
    twins = replicates(study, settings, tasks)
    # A plan is checked by queueing its stages, and only a study with a baseline has one.
    if space.baseline and any(each.origin == "imported" for each in twins):
        return True
    return any(
        each.status == "complete" or (each.status == "stopped" and each.task == row.task)
        for each in twins
        if not each.excluded
    )
