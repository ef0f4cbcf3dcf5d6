"""Step one of a job: read what the optimiser needs."""

import threading
from collections.abc import Sequence
from typing import Any

from cachetools import LRUCache

from nextbest import limits
from nextbest.errors import InvalidError
from nextbest.optimize.contract import Problem, Request
from nextbest.spec.fields import Setting
from nextbest.store.tables import model_states
from nextbest.studies.definition import Definition
from nextbest.studies.jobs import Lane, open_jobs, request_of, results_revision
from nextbest.studies.results.guards import verdicts_of
from nextbest.studies.results.replicates import current_bounds
from nextbest.studies.scope import Row, StudyScope, rows_of
from nextbest.studies.trials.allocation import allocate, fixed_of
from nextbest.studies.warm_start import earlier_study
from nextbest.worker.contract import Snapshot
from nextbest.worker.history import Histories
from nextbest.worker.problem import problem_of, rough_bytes

CACHED_PROBLEM_BYTES = 128 * 2**20

_STATE = rows_of(model_states, model_states.c.state)


class Snapshots:
    def __init__(self) -> None:
        self._histories = Histories()
        self._lock = threading.Lock()
        self._problems: LRUCache[str, tuple[int, Problem]] = LRUCache(
            CACHED_PROBLEM_BYTES, lambda kept: min(rough_bytes(kept[1]), CACHED_PROBLEM_BYTES)
        )

    def take(self, study: StudyScope, lane: Lane) -> Snapshot | None:
        """None if there is no job, or if the asks need no new configuration."""
        waiting = open_jobs(study, lane, limits.TRIALS_PER_ASK)
        if not waiting:
            return None
        first, options, count = waiting[0], {}, 0
        served = _served_together(waiting)
        try:
            fixed = fixed_of(study, first)
        except InvalidError:
            return None
        if first.kind == "ask":
            count = allocate(study, sum(job.size for job in served), first.task, fixed).new
            if count == 0:
                return None
        else:
            options = request_of(study, first.id)
            served = [job for job in served if request_of(study, job.id) == options]
        if first.kind == "prediction":
            options = _located(study.definition, **options)
        if first.kind == "plan":
            options["results_revision"] = results_revision(study)
        goals = study.definition.goals
        history, lineage = self._histories.read(study)
        problem = self._problem(study)
        request = Request(
            history,
            count,
            study.row.drawn,
            study.run(_STATE).scalar_one(),
            goals.in_columns(current_bounds(study).values()),
            study.definition.space.task_level(first.task),
            verdicts.in_columns if (verdicts := verdicts_of(study)) else (),
            narrowed=fixed.narrow(problem.rules) if fixed else None,
        )
        job_ids = [job.id for job in served]
        if fixed:
            options = {"fixed": first.fixed, "fixed_values": fixed.values}
        options |= {"revision": study.row.revision, "rewrites": study.row.rewrites}
        options = {"task": first.task, "lineage": lineage, **options}
        options["spec_key"] = study.spec_key
        return Snapshot(study.id, first.kind, job_ids, problem, request, **options)

    def _problem(self, study: StudyScope) -> Problem:
        with self._lock:
            spec_key, problem = self._problems.get(study.id, (None, None))
        if problem is None or spec_key != study.spec_key:
            problem = problem_of(study.definition, earlier_study(study))
            with self._lock:
                self._problems[study.id] = study.spec_key, problem
        return problem


def _located(
    definition: Definition, parameters: dict[str, Setting], on_task: str | None
) -> dict[str, Any]:
    space, settings = definition.space, definition.space.settings_of(parameters)
    return {"point": space.levels_of(settings, on_task), "task": on_task, "settings": settings}


def _served_together(waiting: Sequence[Row]) -> list[Row]:
    """The first job and, up to one batch, those behind it of its kind, task and `fixed`."""
    served, wanted = [], 0
    for job in (job for job in waiting if job.kind == waiting[0].kind):
        wanted += job.size
        if wanted > limits.TRIALS_PER_ASK or (job.task, job.fixed) != (
            waiting[0].task,
            waiting[0].fixed,
        ):
            break
        served.append(job)
        # After a crash alone, so that a second one is known to be its own doing.
        if job.crashes:
            break
    return served
