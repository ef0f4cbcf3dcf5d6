"""Takes an earlier study's results over, once, so that what becomes of it changes nothing."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from nextbest.errors import InvalidError, NotFoundError, brief
from nextbest.spec.goals import Goals
from nextbest.spec.scales import Scale
from nextbest.spec.space import Settings
from nextbest.store.database import Database
from nextbest.store.tables import earlier_results, earlier_studies, trials
from nextbest.studies.definition import Definition
from nextbest.studies.listing import FETCHED_ROWS
from nextbest.studies.records import Fields, numbered_trials
from nextbest.studies.scope import SETTINGS, STUDY, StudyScope, reading, rows_of

# Half of them are the best, and the rest the latest.
MAX_RESULTS = 1_000
MAX_LEVELS = 1_000_000

_RESULTS = (
    rows_of(trials, trials.c.number, trials.c.metrics, trials.c.spec_revision)
    .where(trials.c.status == "complete", ~trials.c.excluded)
    .execution_options(yield_per=FETCHED_ROWS)
)
_COPIED = [name for name in earlier_results.c.keys() if name != "study_id"]  # noqa: SIM118
_INHERITED = rows_of(earlier_results).order_by(earlier_results.c.number)
_CORRECT = earlier_results.update().where(
    earlier_results.c.study_id == STUDY, earlier_results.c.number == sa.bindparam("trial")
)


@dataclass(frozen=True)
class EarlierStudy:
    """Another study's results, in its own terms."""

    parameters: Sequence[str]
    objectives: Mapping[str, str]
    tasks: Fields | None
    """As in its spec."""
    results: Iterable[Mapping[Any, Any]]
    """At least one, oldest first, with a trial's `settings`, `task`, `metrics`, `parts` and
    `standard_errors`. They may be readable only once."""


@dataclass(frozen=True)
class Inheritance:
    """What a new study is to take over."""

    source_id: str
    description: Fields
    """The columns of `earlier_studies`."""
    numbers: list[int]
    rearranged: dict[int, Settings]
    """Of those that were written under an older spec of the source."""


def choose_inheritance(database: Database, heir: Definition) -> Inheritance | None:
    name = heir.spec.warm_start
    if name is None:
        return None
    try:
        with reading(database, name) as source:
            return _chosen(source, heir)
    except NotFoundError:
        raise _refusal(f"there is no study named {name}") from None


def inherit(heir: StudyScope, inheritance: Inheritance) -> None:
    """The database copies the results by itself, as they can take gigabytes."""
    heir.execute(earlier_studies.insert(), inheritance.description | {"study_id": heir.id})
    chosen = sa.select(sa.literal(heir.id), *(trials.c[name] for name in _COPIED)).where(
        trials.c.study_id == inheritance.source_id, trials.c.number.in_(inheritance.numbers)
    )
    copy = earlier_results.insert().from_select(["study_id", *_COPIED], chosen)
    if not heir.execute(copy.returning(earlier_results.c.number)).all():
        raise _refusal("that study has just been deleted")
    for number, settings in inheritance.rearranged.items():
        heir.run(_CORRECT, trial=number, settings=settings)


def earlier_study(heir: StudyScope) -> EarlierStudy | None:
    """Its results are read as they are used, within the transaction."""

    def results() -> Iterator[sa.RowMapping]:
        with heir.run(_INHERITED.execution_options(yield_per=FETCHED_ROWS)) as rows:
            yield from rows.mappings()

    row = heir.run(rows_of(earlier_studies)).first() if heir.definition.spec.warm_start else None
    return EarlierStudy(row.parameters, row.objectives, row.tasks, results()) if row else None


def inherited_objective(objectives: Mapping[str, str], heir: Definition) -> tuple[str, float]:
    """The earlier study's metric, and the sign that turns it to be maximised."""
    (wanted,), offered = heir.goals.objectives, Goals(objectives, ())
    if wanted in objectives:
        return wanted, heir.goals.sign
    if len(objectives) > 1:
        raise _refusal(f"none of the objectives of {heir.spec.warm_start} is named {brief(wanted)}")
    return offered.objectives[0], offered.sign


def _chosen(source: StudyScope, heir: Definition) -> Inheritance | None:
    spec, scales = source.definition.spec, source.definition.space.scales
    if spec.tasks:
        raise _refusal(f"{spec.name} has tasks, and a start from those is not supported")
    metric, sign = inherited_objective(spec.objectives, heir)
    if not any(
        isinstance(scale, Scale) and isinstance(scales.get(name), Scale)
        for name, scale in heir.space.scales.items()
    ):
        raise _refusal("the two studies have no parameter of the same name")
    scores, revisions = {}, {}
    with source.run(_RESULTS) as rows:
        for row in rows:
            scores[row.number], revisions[row.number] = (
                sign * row.metrics[metric],
                row.spec_revision,
            )
    if not scores:
        return None
    numbers = _best_and_latest(scores, min(MAX_RESULTS, MAX_LEVELS // len(heir.space.axes)))
    older = [number for number in numbers if revisions[number] != source.spec_revision]
    return Inheritance(
        source.id,
        spec.model_dump(include={"objectives", "tasks"}) | {"parameters": list(scales)},
        numbers,
        {row.number: source.settings_of(row) for row in numbered_trials(source, older, *SETTINGS)},
    )


def _best_and_latest(scores: Mapping[int, float], count: int) -> list[int]:
    best = set(heapq.nlargest(count // 2, sorted(scores), key=scores.__getitem__))
    return sorted([*best, *heapq.nlargest(count - len(best), scores.keys() - best)])


def _refusal(message: str) -> InvalidError:
    return InvalidError.at("warm_start", message)
