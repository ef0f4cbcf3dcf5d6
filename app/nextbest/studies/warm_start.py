"""Takes an earlier study's results over, once, so that what becomes of it changes nothing."""

import heapq
from collections.abc import Callable, Mapping

from nextbest.errors import InvalidError, NotFoundError, brief
from nextbest.spec.scales import Scale
from nextbest.spec.space import Space, StoredPoint
from nextbest.store.database import Database
from nextbest.store.tables import trials
from nextbest.studies.definition import Definition
from nextbest.studies.listing import FETCHED_ROWS
from nextbest.studies.records import Values, numbered_trials
from nextbest.studies.scope import StudyScope, reading, rows_of

# Half of them are the best, and the rest the latest.
MAX_RESULTS = 1_000
MAX_LEVELS = 1_000_000
NO_LEVEL = -1

_RESULTS = (
    rows_of(trials, trials.c.number, trials.c.metrics)
    .where(trials.c.status == "complete", ~trials.c.excluded)
    .execution_options(yield_per=FETCHED_ROWS)
)


def results_to_inherit(database: Database, heir: Definition) -> list[Values]:
    """Rows of `earlier_results`, oldest first."""
    name = heir.spec.warm_start
    if name is None:
        return []
    try:
        with reading(database, name) as earlier:
            return _translated(earlier, heir)
    except NotFoundError:
        raise _refusal(f"there is no study named {name}") from None


def _translated(earlier: StudyScope, heir: Definition) -> list[Values]:
    if earlier.definition.space.tasks:
        raise _refusal(f"{earlier.row.name} has tasks, and a start from those is not supported")
    metric, sign = _objective(earlier.definition, heir)
    levels_of = _translation(earlier.definition.space, heir.space)
    with earlier.run(_RESULTS) as rows:
        scores = {row.number: sign * row.metrics[metric] for row in rows}
    chosen = _best_and_latest(scores, min(MAX_RESULTS, MAX_LEVELS // len(heir.space.axes)))
    return [
        {
            "number": row.number,
            "levels": levels_of(row.point),
            "score": scores[row.number],
            "parts": row.parts and heir.space.by_axis(row.parts, sign),
        }
        for row in numbered_trials(earlier, chosen, trials.c.point, trials.c.parts)
    ]


def _objective(earlier: Definition, heir: Definition) -> tuple[str, float]:
    """The earlier study's metric, and the sign that turns it to be maximised."""
    (wanted,), offered = heir.goals.objectives, earlier.goals.objectives
    if wanted in offered:
        return wanted, heir.goals.sign
    if len(offered) > 1:
        raise _refusal(f"none of the objectives of {earlier.spec.name} is named {brief(wanted)}")
    return offered[0], earlier.goals.sign


def _best_and_latest(scores: Mapping[int, float], count: int) -> list[int]:
    best = set(heapq.nlargest(count // 2, sorted(scores), key=scores.__getitem__))
    return sorted([*best, *heapq.nlargest(count - len(best), scores.keys() - best)])


def _translation(theirs: Space, ours: Space) -> Callable[[StoredPoint], list[int]]:
    shared = {
        name: scale
        for name, scale in ours.scales.items()
        if isinstance(scale, Scale) and isinstance(theirs.scales.get(name), Scale)
    }
    if not shared:
        raise _refusal("the two studies have no parameter of the same name")

    def levels_of(point: StoredPoint) -> list[int]:
        levels = [NO_LEVEL] * len(ours.axes)
        for name, scale in shared.items():
            level = scale.level_like(theirs.setting_at(point, name))
            levels[ours.axis_of[name]] = NO_LEVEL if level is None else level
        return levels

    return levels_of


def _refusal(message: str) -> InvalidError:
    return InvalidError.at("warm_start", message)
