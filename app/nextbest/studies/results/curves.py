"""What a study's finished runs teach about others, from a cache that reads only what is new."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import sqlalchemy as sa

from nextbest.optimize.arrays import Flags, Rows, Values
from nextbest.optimize.curves.curve import Curve
from nextbest.optimize.curves.stopping import Experience, Run, examples_among
from nextbest.spec.goals import Goals
from nextbest.spec.results import Reports
from nextbest.store.tables import trials
from nextbest.studies.mirror import IS_FINISHED, Mirror, changed_rows
from nextbest.studies.results.standings import Standings, standings_of
from nextbest.studies.scope import StudyScope
from nextbest.studies.trials.records import numbered_trials

CACHED_BYTES = 64 * 2**20
BYTES_A_RUN = 3_000
MAX_ESTIMATED = 1_000
"""The latest so many stopped runs teach the model."""

# A run that was last advised to stop may have done so, and been told as complete all the same.
IS_WHOLE = sa.and_(trials.c.reports.is_not(None), trials.c.stop_step.is_(None))
_CHANGED = changed_rows(*trials.c["number", "status"], IS_WHOLE.label("is_whole")).where(
    IS_FINISHED
)


@dataclass(frozen=True)
class _Known:
    """The dicts are filled as they are needed. Each holds for as long as it is handed on."""

    is_whole: Flags
    """By trial number: whether it is complete, and has a curve that goes on to its end."""
    runs: dict[int, Run] = field(default_factory=dict)
    experiences: dict[int, Experience] = field(default_factory=dict)
    """By the level of the task."""
    estimates: dict[int, Values] = field(default_factory=dict)


_mirror: Mirror[_Known] = Mirror(
    CACHED_BYTES, lambda known: len(known.is_whole) + BYTES_A_RUN * (50 + len(known.runs))
)


def run_of(reports: Reports | None, goals: Goals) -> Run:
    curves = []
    for name in goals.objectives:
        points = [(step, told[name]) for step, told in reports or () if told and name in told]
        steps, values = np.array(points, np.float64).reshape(-1, 2).T
        curves.append(Curve.of(steps, goals.signs[name] * values) if points else None)
    return Run(curves, [step for step, told in reports or () if told is None])


def experience_on(study: StudyScope, task: int) -> Experience:
    return _experience(study, _mirror.read(study, partial(_updated, study)), task)


def stopped_runs(study: StudyScope, numbers: Rows, tasks: Rows) -> dict[int, Values | None]:
    """Of rising numbers: `Experience.estimates`, or None where the run had diverged."""
    known = _mirror.read(study, partial(_updated, study))
    latest = dict(
        zip(numbers[-MAX_ESTIMATED:].tolist(), tasks[-MAX_ESTIMATED:].tolist(), strict=True)
    )
    runs = dict(zip(latest, _runs(study, known, latest), strict=True))
    for number in latest.keys() - known.estimates.keys():
        known.estimates[number] = _experience(study, known, latest[number]).estimates(runs[number])
    return {n: None if run.has_diverged else known.estimates[n] for n, run in runs.items()}


def _updated(study: StudyScope, known: _Known | None, since: int) -> _Known:
    rows = study.run(_CHANGED, since=since).all()
    if known and all(row.status != "complete" for row in rows):
        return known
    is_whole = np.zeros(study.row.last_number + 1, np.bool_)
    if known:
        is_whole[: len(known.is_whole)] = known.is_whole
    is_whole[[row.number for row in rows]] = [row.is_whole for row in rows]
    if known is None:
        return _Known(is_whole)
    # A failed trial's curve is not kept, and that of any other finished one never changes.
    kept = list(known.runs.items())[-2 * MAX_ESTIMATED :]
    return _Known(is_whole, dict(kept))


def _experience(study: StudyScope, known: _Known, task: int) -> Experience:
    if task not in known.experiences:
        standings, count = standings_of(study), len(study.definition.goals.objectives)
        numbers, results = standings.results_on(task)
        places = np.flatnonzero(known.is_whole[numbers])
        results = results[:, :count]
        places = places[examples_among(results[places])]
        runs = _runs(study, known, numbers[places].tolist())
        known.experiences[task] = Experience(runs, results[places], _rivals(study, standings, task))
    return known.experiences[task]


def _rivals(study: StudyScope, standings: Standings, task: int) -> Values:
    """The results on a task that keep every limit, and that a run there has to beat."""
    spec = study.definition.spec
    leaders = standings.leaders_on(task)
    if spec.tasks and not spec.judges(study.definition.space.tasks[task]):
        # A proxy's best need not be the target's, and nothing says which of its results are safe.
        results = standings.results_on(task)[1][:, : len(spec.objectives)]
        if len(results) and 0 < len(standings.candidates) == len(standings.numbers):
            return np.atleast_2d(np.median(results, axis=0))
    # The best on average need not be the best on any task.
    if leaders and spec.is_average:
        merits = standings.merits[standings.tasks(standings.candidates) == task]
        return np.atleast_2d(np.median(merits, axis=0))
    return standings.merits[standings.candidates.searchsorted(leaders)]


def _runs(study: StudyScope, known: _Known, numbers: Iterable[int]) -> list[Run]:
    unread = [number for number in numbers if number not in known.runs]
    for row in numbered_trials(study, unread, trials.c.reports):
        known.runs[row.number] = run_of(row.reports, study.definition.goals)
    return [known.runs[number] for number in numbers]
