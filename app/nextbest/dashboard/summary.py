"""Where a study stands. Pages ask every few seconds, so it is kept until the study changes."""

import threading
from collections.abc import Hashable, Sequence
from datetime import datetime

import sqlalchemy as sa
from cachetools import LRUCache, cached

from nextbest.spec.replies import Reply, TrialStatus
from nextbest.spec.study import Direction, StudyState
from nextbest.store.database import Database
from nextbest.store.tables import studies, trials
from nextbest.studies.mirror import latest_result
from nextbest.studies.results.replicates import measured_at, measured_like
from nextbest.studies.results.standings import standings_of
from nextbest.studies.scope import NOW, StudyScope, reading, rows_of
from nextbest.studies.trials.allocation import is_finished
from nextbest.studies.trials.records import FINISHED, count_by_status, find_trial, has_lapsed

MAX_CACHED_SUMMARIES = 1_000

_LAPSED = rows_of(trials, sa.func.count()).where(has_lapsed(NOW))
_EXCLUDED_RESULTS = rows_of(trials, sa.func.count()).where(
    trials.c.excluded == sa.true(), trials.c.status == "complete"
)
_LATEST = rows_of(
    trials,
    sa.func.max(trials.c.created_at).label("created_at"),
    sa.func.max(trials.c.finished_at).label("finished_at"),
    sa.func.max(trials.c.revision).filter(trials.c.status.in_(FINISHED)).label("result"),
    sa.func.count().filter(trials.c.reports.is_not(None)).label("curves"),
)


class Objective(Reply):
    name: str
    direction: Direction
    baseline: float | None
    best: float | None
    """Of the leading trial. Both are null with tasks, whose results do not compare, unless one is
    the target."""


class Summary(Reply):
    id: str
    name: str
    spec_revision: int
    state: StudyState
    finished: bool
    budget: int | None
    spent: int
    """Of the budget."""
    counts: dict[TrialStatus, int]
    results: int
    """The complete trials that are not excluded."""
    curves: int
    """The trials that have reports."""
    objectives: list[Objective]
    leaders: int
    """The size of the Pareto set; with one objective, 1 or 0."""
    parameters: int
    groups: int
    algorithm: str
    noisy: bool
    bilevel: bool
    tasks: int
    active_at: datetime
    version: str
    """Changes whenever a trial may have."""
    results_version: int
    """Changes when a result is told, excluded or restored."""


class Summaries(Reply):
    items: list[Summary]
    total: int
    search: str


def read_summary(database: Database, name: str) -> Summary:
    with reading(database, name) as study:
        return _summary(study)


def list_summaries(
    database: Database, only: Sequence[str] | None, search: str, page: slice
) -> Summaries:
    """The newest first. `only` names the studies that the caller may see, or is None."""
    matching = [studies.c.name.icontains(search, autoescape=True)]
    if only is not None:
        matching.append(studies.c.name.in_(only))
    query = (
        sa.select(studies).where(*matching).order_by(studies.c.created_at.desc(), studies.c.name)
    )
    with database.read() as transaction:
        execute = transaction.connection.execute
        rows = execute(query.slice(page.start, page.stop)).all()
        return Summaries(
            items=[_summary(StudyScope(database, transaction, row)) for row in rows],
            total=execute(sa.select(sa.func.count()).where(*matching)).scalar_one(),
            search=search,
        )


def _cache_key(study: StudyScope) -> Hashable:
    """The revision is not enough: a lease runs out without a write, and a restored database
    counts its revisions over again."""
    lapsed = study.run(_LAPSED, now=study.now).scalar_one()
    return study.id, study.row.revision, lapsed, latest_result(study)


@cached(LRUCache(MAX_CACHED_SUMMARIES), _cache_key, threading.Lock())
def _summary(study: StudyScope) -> Summary:
    row, spec = study.row, study.definition.spec
    counts = count_by_status(study.transaction.connection, study.now, trials.c.study_id == study.id)
    latest = study.run(_LATEST).one()
    do_compare = spec.tasks is None or spec.target is not None
    leaders = standings_of(study).leaders if do_compare else []
    leader = measured_like(study, find_trial(study, str(leaders[0]))) if leaders else None
    best = (leader and leader.metrics) or {}
    live = study.definition.space.baseline if do_compare else None
    baseline = measured_at(study, live).metrics or {}
    return Summary(
        id=row.id,
        name=row.name,
        spec_revision=row.spec_revision,
        state=row.state,
        finished=is_finished(study),
        budget=row.budget,
        spent=max(0, row.asked - counts["expired"]),
        counts=counts,
        results=counts["complete"] - study.run(_EXCLUDED_RESULTS).scalar_one(),
        curves=latest.curves,
        objectives=[
            Objective(name=name, direction=way, baseline=baseline.get(name), best=best.get(name))
            for name, way in spec.objectives.items()
        ],
        leaders=len(leaders),
        parameters=len(spec.parameters),
        groups=len(spec.groups),
        algorithm=spec.algorithm.name,
        noisy=spec.noisy,
        bilevel=spec.follower is not None,
        tasks=len(study.definition.space.tasks),
        active_at=max(filter(None, [row.created_at, latest.created_at, latest.finished_at])),
        version=f"{row.revision}.{counts['expired']}",
        results_version=latest.result or 0,
    )
