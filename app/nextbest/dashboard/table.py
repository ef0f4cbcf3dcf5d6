"""One page of a study's trials, filtered and sorted."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from operator import attrgetter
from typing import Any, Literal

from nextbest.dashboard.trial_cache import CachedTrial, cached_trials, parameter_columns, values_of
from nextbest.errors import InvalidError, brief
from nextbest.spec.fields import is_number
from nextbest.spec.parameters.scales import Order, Scale
from nextbest.spec.replies import Origin, Reply, TrialStatus
from nextbest.spec.revisions.past import UNKNOWN
from nextbest.store.database import Database
from nextbest.store.tables import trials
from nextbest.studies.results.guards import Verdicts, verdicts_of
from nextbest.studies.results.standings import Standings, standings_of
from nextbest.studies.scope import NOW, Row, StudyScope, reading, rows_of
from nextbest.studies.trials.records import has_lapsed, numbered_trials, status_of

Selection = Literal[TrialStatus, "all", "excluded", "outside", "without_result"]

# Of a long message, both ends are shown: a traceback names the cause last.
MESSAGE_START, MESSAGE_END = 60, 120

_FIELDS = ("number", "status", "origin", "task", "worker", "finished_at")
_LAPSED = rows_of(trials, trials.c.number).where(has_lapsed(NOW))
_DETAILS = trials.c[
    "id", "revision", "status", "released", "created_at", "expires_at", "message", "follower"
]
_CORRECTED = trials.c.replaced.is_not(None).label("corrected")


class TableRow(Reply):
    number: int
    id: str
    revision: int
    status: TrialStatus
    origin: Origin
    released: bool
    """Whether it expired because its worker gave it back."""
    excluded: bool
    corrected: bool
    outside: bool
    breaks_constraint: bool
    broken_guards: int
    """Those that its result breaks, or lacks the part of."""
    metrics: list[float | None]
    """Under the outline's `metric_columns`."""
    parameters: dict[str, Any]
    """Those of its `parameter_columns` that the trial has a value of."""
    task: str | None
    follower_value: float | None
    worker: str | None
    message: str | None
    """Shortened."""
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
            trial._replace(status="expired") if trial.number in lapsed else trial
            for trial in cached_trials(study)
        )
        selected = [trial for trial in current if _is_selected(trial, only)]
        keys = list(map(key, selected))
        ranked = [place for place, each in enumerate(keys) if each is not None]
        ranked.sort(key=keys.__getitem__, reverse=descending)
        ranked += (place for place, each in enumerate(keys) if each is None)
        shown = [selected[place] for place in ranked[page]]
        details = numbered_trials(study, [trial.number for trial in shown], *_DETAILS, _CORRECTED)
        judges = standings_of(study), verdicts_of(study)
        items = [
            _row(study, trial, row, *judges) for trial, row in zip(shown, details, strict=True)
        ]
    return Table(items=items, total=len(selected))


def _is_selected(trial: CachedTrial, only: Selection) -> bool:
    if only == "excluded":
        return trial.excluded
    if only == "outside":
        return trial.outside
    if only == "without_result":
        return trial.status in ("failed", "infeasible", "expired")
    return only in ("all", trial.status)


def _sort_key(study: StudyScope, sort: str) -> Callable[[CachedTrial], Any]:
    if sort in _FIELDS:
        return attrgetter(sort)
    for place, metric in enumerate(study.definition.goals.signs):
        if sort == f"metric.{place}":
            return lambda trial: trial.metrics.get(metric)
    space = study.definition.space
    for place, name in enumerate(parameter_columns(study)):
        if sort == f"parameter.{place}" and name in space.scales:
            return _in_scale_order(space.scales[name], place)
        if sort == f"parameter.{place}":
            return partial(_removed_key, name)
    raise InvalidError.at("sort", f"{brief(sort)} is not a column of this study")


def _in_scale_order(scale: Scale | Order, place: int) -> Callable[[CachedTrial], Any]:
    def key(trial: CachedTrial) -> Any:
        """None for a value that it lacks, or that has no place in that order."""
        if (value := trial.settings[place]) is UNKNOWN:
            return None
        if isinstance(scale, Order):
            return scale.items.find(value[0]) if isinstance(value, list) else None
        if scale.numeric:
            return value if is_number(value) else None
        return scale.level_like(value)

    return key


def _removed_key(name: str, trial: CachedTrial) -> Any:
    """Numbers by size, and then the rest as text."""
    value = dict(trial.removed).get(name, UNKNOWN)
    if value is UNKNOWN:
        return None
    return (0, value) if is_number(value) else (1, str(value))


def _row(
    study: StudyScope, trial: CachedTrial, row: Row, standings: Standings, verdicts: Verdicts | None
) -> TableRow:
    space, message = study.definition.space, row.message
    if message and len(message) > MESSAGE_START + MESSAGE_END:
        message = f"{message[:MESSAGE_START]} … {message[-MESSAGE_END:]}"
    is_whole = not study.definition.goals.unmeasured(trial.metrics)
    return TableRow(
        number=trial.number,
        id=row.id,
        revision=row.revision,
        status=status_of(study, row),
        origin=trial.origin,
        released=row.released,
        excluded=trial.excluded,
        corrected=row.corrected,
        outside=trial.outside,
        breaks_constraint=is_whole and not standings.keeps_constraints(trial.number),
        broken_guards=int(verdicts.broken[trial.number]) if verdicts and trial.metrics else 0,
        metrics=[trial.metrics.get(metric) for metric in study.definition.goals.signs],
        parameters=values_of(trial, space),
        task=None if trial.task is None else space.tasks[trial.task],
        follower_value=row.follower["value"] if row.follower else None,
        worker=trial.worker,
        message=message,
        created_at=row.created_at,
        expires_at=row.expires_at,
        finished_at=trial.finished_at,
    )
