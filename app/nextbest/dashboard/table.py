"""One page of a study's trials, filtered and sorted."""

from collections.abc import Callable
from datetime import datetime
from operator import attrgetter
from typing import Any, Literal

from nextbest.dashboard.ledger import Line, lines_of, parameter_columns
from nextbest.errors import InvalidError, brief
from nextbest.spec.replies import Origin, Reply, TrialStatus
from nextbest.store.database import Database
from nextbest.store.tables import trials
from nextbest.studies.baseline import current_bounds
from nextbest.studies.records import has_lapsed, numbered_trials, status_of
from nextbest.studies.scope import NOW, Row, StudyScope, reading, rows_of

Selection = Literal[TrialStatus, "all", "excluded", "without_result"]

MESSAGE_CHARACTERS = 300

_FIELDS = ("number", "status", "origin", "task", "worker", "finished_at")
_LAPSED = rows_of(trials, trials.c.number).where(has_lapsed(NOW))
_DETAILS = trials.c["id", "revision", "status", "created_at", "expires_at", "message", "follower"]


class TableRow(Reply):
    number: int
    id: str
    revision: int
    status: TrialStatus
    origin: Origin
    excluded: bool
    breaks_constraint: bool
    metrics: list[float | None]
    """Under the outline's `metric_columns`."""
    parameters: list[Any]
    """Under its `parameter_columns`."""
    task: str | None
    follower_value: float | None
    worker: str | None
    message: str | None
    """Its start."""
    created_at: datetime
    expires_at: datetime | None
    finished_at: datetime | None


class Table(Reply):
    items: list[TableRow]
    total: int


def read_table(
    database: Database, name: str, only: Selection, sort: str, descending: bool, page: slice
) -> Table:
    """`sort` is a field, `metric.N` or `parameter.N`. Trials that lack it come last."""
    with reading(database, name) as study:
        key = _sort_key(study, sort)
        lapsed = set(study.run(_LAPSED, now=study.now).scalars())
        current = (
            line._replace(status="expired") if line.number in lapsed else line
            for line in lines_of(study)
        )
        lines = [line for line in current if _is_selected(line, only)]
        ranked = sorted((e for e in lines if key(e) is not None), key=key, reverse=descending)
        shown = [*ranked, *(line for line in lines if key(line) is None)][page]
        details = numbered_trials(study, [line.number for line in shown], *_DETAILS)
        bounds = current_bounds(study)
        items = [
            _row(study, line, row, bounds is None or line.is_feasible(bounds))
            for line, row in zip(shown, details, strict=True)
        ]
    return Table(items=items, total=len(lines))


def _is_selected(line: Line, only: Selection) -> bool:
    if only == "excluded":
        return line.excluded
    if only == "without_result":
        return line.status in ("failed", "infeasible")
    return only in ("all", line.status)


def _sort_key(study: StudyScope, sort: str) -> Callable[[Line], Any]:
    if sort in _FIELDS:
        return attrgetter(sort)
    for place, metric in enumerate(study.definition.goals.signs):
        if sort == f"metric.{place}":
            return lambda line: line.metrics.get(metric)
    space = study.definition.space
    for place, name in enumerate(parameter_columns(space)):
        if sort == f"parameter.{place}":
            # By level, which is the order that the spec gives.
            return lambda line: line.point[space.axis_of[name]]
    raise InvalidError.at("sort", f"{brief(sort)} is not a column of this study")


def _row(study: StudyScope, line: Line, row: Row, may_be_feasible: bool) -> TableRow:
    space, message = study.definition.space, row.message
    if message and len(message) > MESSAGE_CHARACTERS:
        message = message[:MESSAGE_CHARACTERS] + "…"
    return TableRow(
        number=line.number,
        id=row.id,
        revision=row.revision,
        status=status_of(study, row),
        origin=line.origin,
        excluded=line.excluded,
        breaks_constraint=bool(line.metrics) and not may_be_feasible,
        metrics=[line.metrics.get(metric) for metric in study.definition.goals.signs],
        parameters=[space.setting_at(line.point, name) for name in parameter_columns(space)],
        task=None if line.task is None else space.tasks[line.task],
        follower_value=row.follower["value"] if row.follower else None,
        worker=line.worker,
        message=message,
        created_at=row.created_at,
        expires_at=row.expires_at,
        finished_at=line.finished_at,
    )
