"""One round of work on a study: snapshot, compute, commit. Running it twice does no harm."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import structlog

from nextbest.errors import NotFoundError, UnavailableError
from nextbest.optimize.contract import Answer, Suggestion
from nextbest.store.database import Database
from nextbest.store.tables import model_states
from nextbest.studies.activity import add_to_totals
from nextbest.studies.best import end_rankings
from nextbest.studies.handout import answer_asks
from nextbest.studies.jobs import Workers, end_job, open_jobs, record_crash
from nextbest.studies.records import new_id
from nextbest.studies.scope import ById, StudyScope, reading, writing
from nextbest.worker.history import Histories
from nextbest.worker.snapshot import Computed, Snapshot, take_snapshot

log = structlog.get_logger()

# The optimiser bounds its work far below this, so a round that takes longer is stuck.
LONGEST_ROUND_SECONDS = 600

Compute = Callable[[Snapshot], Computed]


class WorkerDiedError(Exception):
    """The process that was computing is gone."""


class Rounds:
    """A round that leaves asks open wakes the workers again, so that studies take turns.

    One that an outage cuts short just ends: the workers' sweep finds its asks.
    """

    def __init__(self, database: Database, workers: Workers) -> None:
        self._database = database
        self._workers = workers
        self._histories = Histories()
        self._totals_id = new_id()

    def serve(self, study_id: str, compute: Compute) -> None:
        context = structlog.contextvars.bound_contextvars(study_id=study_id)
        with context, suppress(NotFoundError, UnavailableError):
            try:
                self._serve(ById(study_id), compute)
            except (NotFoundError, UnavailableError):
                raise
            except WorkerDiedError:
                self.blame(study_id)
            except Exception as error:
                log.exception("ask failed")
                self._fail_oldest(ById(study_id), error)

    def blame(self, study_id: str) -> None:
        """Records that a worker was lost in the middle of this study's round."""
        log.warning("a worker was lost during an ask", study_id=study_id)
        with (
            suppress(NotFoundError, UnavailableError),
            writing(self._database, ById(study_id)) as study,
        ):
            record_crash(study)
            self._answer(study)

    def _serve(self, key: ById, compute: Compute) -> None:
        with reading(self._database, key) as study:
            snapshot = take_snapshot(study, self._histories)
        if snapshot is None:
            # Under the lock, which also waits for an ask that is being stored right now.
            with writing(self._database, key) as study:
                self._answer(study)
            return
        line = log.bind(study=study.row.name, kind=snapshot.kind, ask_ids=snapshot.job_ids)
        line.debug("round started")
        started = time.perf_counter()
        computed = compute(snapshot)
        with writing(self._database, key) as study:
            if isinstance(computed, Answer):
                if computed.fallback_cause:
                    line.warning("no model; fell back", cause=computed.fallback_cause)
                self._commit(study, snapshot, computed)
            else:
                end_rankings(study, snapshot.job_ids, computed)
                self._answer(study)
        milliseconds = round(1000 * (time.perf_counter() - started), 1)
        line.info("round", suggestions=snapshot.request.count, milliseconds=milliseconds)

    def _commit(self, study: StudyScope, snapshot: Snapshot, answer: Answer) -> None:
        points = [suggestion.point for suggestion in answer.suggestions]
        if len(points if snapshot.problem.noisy else set(points)) != snapshot.request.count:
            raise RuntimeError("the optimiser gave the wrong number of points")
        if study.row.drawn != snapshot.request.drawn:
            # Another worker got there first, so these suggestions are out of date.
            return self._answer(study)
        if answer.state != snapshot.request.state:
            this_study = model_states.c.study_id == study.id
            study.execute(model_states.update().where(this_study).values(state=answer.state))
        add_to_totals(study, self._totals_id, answer)
        return self._answer(study, answer.suggestions)

    def _fail_oldest(self, key: ById, error: Exception) -> None:
        failure = f"The worker hit a {type(error).__name__}; its log has the details."
        with writing(self._database, key) as study:
            for job in open_jobs(study, limit=1):
                end_job(study, job.id, failure=failure)
            self._answer(study)

    def _answer(self, study: StudyScope, suggestions: Sequence[Suggestion] = ()) -> None:
        if answer_asks(study, suggestions) or open_jobs(study, limit=1):
            self._workers.wake(study)
