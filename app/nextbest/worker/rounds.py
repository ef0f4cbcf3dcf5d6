"""One round of work on a study: snapshot, compute, commit. Running it twice does no harm."""

from collections.abc import Callable

import structlog

from nextbest.errors import NotFoundError, UnavailableError
from nextbest.optimize.contract import Answer
from nextbest.store.database import Database
from nextbest.store.tables import model_states
from nextbest.studies.handout import answer_asks
from nextbest.studies.jobs import end_job, open_jobs, record_crash
from nextbest.studies.scope import ById, StudyScope, reading, writing
from nextbest.worker.history import Histories
from nextbest.worker.snapshot import Snapshot, take_snapshot

log = structlog.get_logger()

Compute = Callable[[Snapshot], Answer]


class WorkerDiedError(Exception):
    """The process that was computing is gone."""


class Rounds:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._histories = Histories()

    def serve(self, study_id: str, compute: Compute) -> bool:
        """True if the study needs another round. Raises only `UnavailableError`."""
        try:
            with structlog.contextvars.bound_contextvars(study_id=study_id):
                return self._serve_or_fail(ById(study_id), compute)
        except NotFoundError:
            return False

    def _serve_or_fail(self, key: ById, compute: Compute) -> bool:
        try:
            return self._serve(key, compute)
        except (NotFoundError, UnavailableError):
            raise
        except WorkerDiedError:
            log.warning("worker died during an ask")
            with writing(self._database, key) as study:
                record_crash(study)
        except Exception as error:
            log.exception("ask failed")
            failure = f"The worker hit a {type(error).__name__}; its log has the details."
            with writing(self._database, key) as study:
                for job in open_jobs(study, limit=1):
                    end_job(study, job.id, failure=failure)
        return True

    def _serve(self, key: ById, compute: Compute) -> bool:
        with reading(self._database, key) as study:
            if not open_jobs(study, limit=1):
                return False
            snapshot = take_snapshot(study, self._histories)
        if snapshot is None:
            with writing(self._database, key) as study:
                return answer_asks(study)
        answer = compute(snapshot)
        if answer.fallback_cause:
            log.warning("no model; fell back", asks=snapshot.ask_ids, cause=answer.fallback_cause)
        with writing(self._database, key) as study:
            return _commit(study, snapshot, answer)


def _commit(study: StudyScope, snapshot: Snapshot, answer: Answer) -> bool:
    if study.row.drawn != snapshot.request.drawn:
        # Another worker got there first, so these suggestions are out of date.
        return answer_asks(study)
    if len({suggestion.point for suggestion in answer.suggestions}) != snapshot.request.count:
        raise RuntimeError("the optimiser gave the wrong number of distinct points")
    if answer.state != snapshot.request.state:
        this_study = model_states.c.study_id == study.id
        study.execute(model_states.update().where(this_study).values(state=answer.state))
    return answer_asks(study, answer.suggestions)
