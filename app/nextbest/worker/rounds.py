"""One round of work on a study: snapshot, compute, commit. Running it twice does no harm."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import structlog

from nextbest.errors import NotFoundError, UnavailableError
from nextbest.optimize.contract import Answer, Outlook, Plan
from nextbest.optimize.diagnostics.findings import Findings
from nextbest.spec.constraints.fixed import Fixed
from nextbest.spec.replies import ChangePlan, Reply
from nextbest.store.database import Database
from nextbest.store.tables import model_states
from nextbest.studies.activity import add_to_totals
from nextbest.studies.best import best_from
from nextbest.studies.definition import Definition
from nextbest.studies.insights import insights_from, predicted_from
from nextbest.studies.jobs import Lane, end_job, open_jobs, record_crash, results_revision
from nextbest.studies.messages.model import store_account
from nextbest.studies.plan.question import plan_from
from nextbest.studies.questions import answer_questions
from nextbest.studies.results.standings import standings_of
from nextbest.studies.scope import STUDY, ById, StudyScope, reading, writing
from nextbest.studies.trials.allocation import Supply, answer_asks, suggested_trial
from nextbest.studies.trials.ending import has_freed_any
from nextbest.studies.trials.records import new_id
from nextbest.worker.contract import Compute, Reported, Snapshot, WorkerDiedError
from nextbest.worker.snapshot import Snapshots

log = structlog.get_logger()

_STORE_STATE = model_states.update().where(model_states.c.study_id == STUDY)


class Rounds:
    """A round that leaves jobs open wakes the workers again, so that studies take turns.

    One that an outage cuts short just ends: the workers' sweep finds its jobs.
    """

    def __init__(self, database: Database, lane: Lane, wake: Callable[[StudyScope], None]) -> None:
        self._database = database
        self._lane = lane
        self._wake = wake
        self._snapshots = Snapshots()
        self._totals_id = new_id()

    def serve(self, study_id: str, compute: Compute) -> None:
        context = structlog.contextvars.bound_contextvars(study_id=study_id)
        key, snapshot = ById(study_id), None
        with context, suppress(NotFoundError, UnavailableError):
            try:
                with reading(self._database, key) as study:
                    snapshot, definition = self._snapshots.take(study, self._lane), study.definition
                self._serve(key, definition, snapshot, compute)
            except (NotFoundError, UnavailableError):
                raise
            except WorkerDiedError:
                self.blame(study_id)
            except Exception as error:
                log.exception("job failed")
                self._fail_first(key, snapshot, error)

    def blame(self, study_id: str) -> None:
        """Records that a worker was lost in the middle of this study's round."""
        log.warning("a worker was lost during a round", study_id=study_id)
        with (
            suppress(NotFoundError, UnavailableError),
            writing(self._database, ById(study_id)) as study,
        ):
            record_crash(study, self._lane)
            self._answer(study)

    def _serve(
        self, key: ById, definition: Definition, snapshot: Snapshot | None, compute: Compute
    ) -> None:
        if snapshot is None:
            # Under the lock, which also waits for an ask that is being stored right now.
            with writing(self._database, key) as study:
                self._answer(study)
            return
        line = log.bind(study=definition.spec.name, kind=snapshot.kind, job_ids=snapshot.job_ids)
        line.debug("round started")
        started = time.perf_counter()
        computed = compute(snapshot)
        if isinstance(computed, Answer):
            if computed.fallback_cause:
                line.warning("no model; fell back", cause=computed.fallback_cause)
            supply = _supply(computed, snapshot, definition)
            with writing(self._database, key) as study:
                self._commit(study, snapshot, computed, supply)
        else:
            self._report(key, snapshot, computed)
        milliseconds = round(1000 * (time.perf_counter() - started), 1)
        line.info("round", suggestions=snapshot.request.count, milliseconds=milliseconds)

    def _report(self, key: ById, snapshot: Snapshot, computed: Reported) -> None:
        """A large reply takes long to make, and on SQLite the lock holds up every study."""
        with reading(self._database, key) as study:
            made_at = results_revision(study)
            reply = _reply_to(study, snapshot, computed)
        with writing(self._database, key) as study:
            if results_revision(study) != made_at or _is_outdated(study, snapshot):
                reply = _reply_to(study, snapshot, computed)
            if reply is not None:
                answer_questions(study, snapshot.kind, snapshot.job_ids, reply)
                if not isinstance(computed, list) and computed.account:
                    store_account(study, computed.account)
            self._answer(study)

    def _commit(
        self, study: StudyScope, snapshot: Snapshot, answer: Answer, supply: Supply
    ) -> None:
        # Another worker may have got there first.
        if _is_outdated(study, snapshot) or study.row.drawn != snapshot.request.drawn:
            return self._answer(study)
        if supply.shortfall and has_freed_any(study, snapshot.revision):
            supply = replace(supply, shortfall=None)
        if answer.state != snapshot.request.state:
            study.run(_STORE_STATE, state=answer.state)
        if answer.account:
            store_account(study, answer.account)
        add_to_totals(study, self._totals_id, answer)
        return self._answer(study, supply)

    def _fail_first(self, key: ById, snapshot: Snapshot | None, error: Exception) -> None:
        """Unless it has been answered meanwhile: the next in line is not to blame."""
        failure = f"The worker hit a {type(error).__name__}; its log has the details."
        with writing(self._database, key) as study:
            for job in open_jobs(study, self._lane, limit=1):
                if snapshot is None or job.id in snapshot.job_ids:
                    end_job(study, job.id, failure=failure)
            self._answer(study)

    def _answer(self, study: StudyScope, supply: Supply | None = None) -> None:
        asks_left = "ask" in self._lane and answer_asks(study, supply)
        if asks_left or open_jobs(study, self._lane, limit=1):
            self._wake(study)


def _is_outdated(study: StudyScope, snapshot: Snapshot) -> bool:
    """Whether its levels stand for other values now, or its results were wrong."""
    return (study.spec_key, study.row.rewrites) != (snapshot.spec_key, snapshot.rewrites)


def _reply_to(study: StudyScope, snapshot: Snapshot, computed: Reported) -> Reply | None:
    """None if it has to be computed again."""
    if _is_outdated(study, snapshot):
        return None
    if isinstance(computed, Plan):
        plan = plan_from(study, computed, snapshot.task)
        return None if _is_overtaken(study, snapshot, plan) else plan
    if isinstance(computed, Findings):
        return insights_from(study, computed)
    if isinstance(computed, Outlook):
        return predicted_from(study, computed, snapshot.task, snapshot.settings)
    return best_from(study, computed)


def _is_overtaken(study: StudyScope, snapshot: Snapshot, plan: ChangePlan) -> bool:
    """Whether a result that came in meanwhile shows a plan to be unsafe. It is then made again,
    since a stage that has a result is taken to be safe."""
    if results_revision(study) == snapshot.results_revision:
        return False
    stops = plan.stages if snapshot.stages else [plan.result] * bool(plan.changes)
    return not all(map(standings_of(study).approves, stops))


def _supply(answer: Answer, snapshot: Snapshot, definition: Definition) -> Supply:
    """A failed ask is better than a trial that breaks what the study promises."""
    request, points = snapshot.request, [suggestion.point for suggestion in answer.suggestions]
    if not snapshot.problem.noisy and len(set(points)) < len(points):
        raise RuntimeError("the optimiser gave a point twice")
    if len(points) > request.count or (len(points) < request.count and not answer.shortfall):
        raise RuntimeError("the optimiser gave the wrong number of points")
    fixed = Fixed(definition.space, snapshot.fixed_values) if snapshot.fixed else None
    trials = [suggested_trial(definition, suggestion, fixed) for suggestion in answer.suggestions]
    if any(snapshot.task not in (None, trial["task"]) for trial in trials):
        raise RuntimeError("the optimiser gave a point of another task")
    return Supply(trials, snapshot.task, answer.shortfall, snapshot.fixed)
