"""Step one of a job: read what the optimiser needs."""

from dataclasses import dataclass

import numpy as np

from nextbest import limits
from nextbest.optimize.contract import (
    Answer,
    Axis,
    Edges,
    Options,
    Problem,
    Recommendation,
    Request,
)
from nextbest.spec.study import StudySpec
from nextbest.store.tables import model_states
from nextbest.studies.handout import share_for
from nextbest.studies.jobs import Kind, open_jobs
from nextbest.studies.scope import StudyScope, rows_of
from nextbest.worker.history import Histories

Computed = Answer | Recommendation | None
"""An answer for asks; for `best`, a recommendation if there is any result."""

_STATE = rows_of(model_states, model_states.c.state)


@dataclass(frozen=True)
class Snapshot:
    study_id: str
    kind: Kind
    job_ids: list[str]
    problem: Problem
    request: Request


def take_snapshot(study: StudyScope, histories: Histories) -> Snapshot | None:
    """Covers the oldest job and, up to one batch, those of its kind that wait behind it.

    None if there is no job, or if the asks need no new configuration.
    """
    waiting = open_jobs(study, limit=limits.TRIALS_PER_ASK)
    if not waiting:
        return None
    kind, job_ids, wanted = waiting[0].kind, [], 0
    for job in (job for job in waiting if job.kind == kind):
        if wanted + job.size > limits.TRIALS_PER_ASK:
            break
        job_ids.append(job.id)
        wanted += job.size
        if job.crashes:
            # Alone, so that a second crash is known to be its own doing.
            break
    count = share_for(study, wanted).new
    if kind == "ask" and count == 0:
        return None
    state = study.run(_STATE).scalar_one()
    request = Request(histories.read(study), count, study.row.drawn, state)
    return Snapshot(study.id, kind, job_ids, problem_of(study.definition.spec), request)


def problem_of(spec: StudySpec) -> Problem:
    assert spec.seed is not None, "a stored spec has its seed"
    edges = None
    if spec.graph:
        axis_of = {parameter.name: axis for axis, parameter in enumerate(spec.parameters)}
        edges = Edges(
            sources=np.array([axis_of[edge.source] for edge in spec.graph.edges], np.int64),
            targets=np.array([axis_of[edge.target] for edge in spec.graph.edges], np.int64),
            weights=np.array([edge.weight for edge in spec.graph.edges], np.float64),
            threshold=spec.graph.threshold,
        )
    axes = tuple(Axis(parameter.size, parameter.ordered) for parameter in spec.parameters)
    return Problem(axes, edges, Options(**spec.algorithm.model_dump()), spec.seed, spec.noisy)
