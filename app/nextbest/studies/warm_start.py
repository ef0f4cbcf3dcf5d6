"""Takes an earlier study's results over, once, so that what becomes of it changes nothing."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import sqlalchemy as sa

from nextbest.errors import InvalidError, NotFoundError, brief
from nextbest.spec.goals import Goals, Metrics
from nextbest.spec.revisions.past import UNKNOWN
from nextbest.spec.space import Settings
from nextbest.store.database import Database
from nextbest.store.tables import earlier_results, earlier_studies, trials
from nextbest.studies.definition import Definition
from nextbest.studies.scope import SETTINGS, STUDY, Row, StudyScope, reading, rows_of
from nextbest.studies.trials.listing import FETCHED_ROWS
from nextbest.studies.trials.records import Fields, numbered_trials

# Half of them are the best, and the rest the latest.
MAX_RESULTS = 1_000
MAX_LEVELS = 1_000_000

_RESULTS = (
    rows_of(trials, *trials.c["number", "metrics", "spec_revision", "task"])
    .where(trials.c.status == "complete", ~trials.c.excluded)
    .execution_options(yield_per=FETCHED_ROWS)
)
_COPIED = [name for name in earlier_results.c.keys() if name != "study_id"]  # noqa: SIM118
_SOURCE_RESULTS = rows_of(earlier_results).order_by(earlier_results.c.number)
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
class SourceResults:
    """What a new study is to take over."""

    source_id: str
    description: Fields
    """The columns of `earlier_studies`."""
    numbers: list[int]
    rearranged: dict[int, Settings]
    """Of those that were written under an older spec of the source, or under conditions."""


def choose_source_results(database: Database, study: Definition) -> SourceResults | None:
    name = study.spec.warm_start
    if name is None:
        return None
    try:
        with reading(database, name) as source:
            return _chosen(source, study)
    except NotFoundError:
        raise _refusal(f"there is no study named {name}") from None


def copy_source_results(study: StudyScope, chosen: SourceResults) -> None:
    """The database copies the results by itself, as they can take gigabytes."""
    study.execute(earlier_studies.insert(), chosen.description | {"study_id": study.id})
    rows = sa.select(sa.literal(study.id), *(trials.c[name] for name in _COPIED)).where(
        trials.c.study_id == chosen.source_id, trials.c.number.in_(chosen.numbers)
    )
    copy = earlier_results.insert().from_select(["study_id", *_COPIED], rows)
    if not study.execute(copy.returning(earlier_results.c.number)).all():
        raise _refusal("that study has just been deleted")
    for number, settings in chosen.rearranged.items():
        study.run(_CORRECT, trial=number, settings=settings)


def has_source_results(study: StudyScope) -> bool:
    return study.run(rows_of(earlier_studies, earlier_studies.c.study_id)).first() is not None


def earlier_study(study: StudyScope) -> EarlierStudy | None:
    """Its results are read as they are used, within the transaction."""

    def results() -> Iterator[sa.RowMapping]:
        with study.run(_SOURCE_RESULTS.execution_options(yield_per=FETCHED_ROWS)) as rows:
            yield from rows.mappings()

    row = study.run(rows_of(earlier_studies)).first() if study.definition.spec.warm_start else None
    return EarlierStudy(row.parameters, row.objectives, row.tasks, results()) if row else None


def inherited_metrics(
    study: Definition, objectives: Mapping[str, str], told: Container[str]
) -> list[tuple[str, float]]:
    """For each modelled metric, the earlier study's and its sign.

    They go by name. Only a lone objective that was never `told` takes a lone earlier one's place.
    """
    metrics, wanted = list(study.goals.signs.items()), study.goals.objectives
    if any(name in told for name in wanted):
        return metrics
    if len(wanted) > 1 or len(objectives) > 1:
        names = " or ".join(map(brief, wanted))
        raise _refusal(f"none of the metrics of {study.spec.warm_start} is named {names}")
    return [*Goals(objectives, ()).signs.items(), *metrics[1:]]


def _chosen(source: StudyScope, study: Definition) -> SourceResults | None:
    spec, goals, space = source.definition.spec, source.definition.goals, source.definition.space
    if not study.space.shares_a_parameter_with(space):
        raise _refusal(
            "the two studies have no parameter of the same name; permutations need the same items"
        )
    wanted, told = {*study.goals.objectives, goals.objectives[0]}, set(goals.signs)
    results: dict[str | None, dict[int, Metrics]] = defaultdict(dict)
    revisions = {}
    with source.run(_RESULTS) as rows:
        for row in rows:
            own = {name: row.metrics[name] for name in wanted if row.metrics.get(name) is not None}
            results[row.task][row.number], revisions[row.number] = own, row.spec_revision
            told.update(own)
    objectives = inherited_metrics(study, spec.objectives, told)[: len(study.goals.objectives)]
    if not results:
        return None
    count = min(MAX_RESULTS, MAX_LEVELS // len(study.space.axes))
    numbers = _best_and_latest(sorted(results.values(), key=min), objectives, count)
    is_conditional = bool(space.conditions.order)
    unlike = [n for n in numbers if is_conditional or revisions[n] != source.spec_revision]
    return SourceResults(
        source.id,
        spec.model_dump(include={"objectives", "tasks"}) | {"parameters": list(space.scales)},
        numbers,
        {row.number: _as_run(source, row) for row in numbered_trials(source, unlike, *SETTINGS)},
    )


def _as_run(source: StudyScope, trial: Row) -> Settings:
    """An inactive parameter's resting value would mean nothing to another study."""
    space = source.definition.space
    configuration = space.configuration_of(source.settings_of(trial))
    return [configuration.get(name, UNKNOWN) for name in space.scales]


def _best_and_latest(
    by_task: Sequence[Mapping[int, Metrics]], objectives: Sequence[tuple[str, float]], count: int
) -> list[int]:
    """The tasks take turns, and so do the objectives."""

    def in_turn(queues: Iterable[list[int]]) -> list[int]:
        turns = zip_longest(*(queue[:count] for queue in queues))
        return list(dict.fromkeys(filter(None, chain.from_iterable(turns))))

    rankings = (
        sorted((-sign * told[name], number) for number, told in own.items() if name in told)
        for name, sign in objectives
        for own in by_task
    )
    best = in_turn([number for _, number in ranking] for ranking in rankings)[: count // 2]
    latest = in_turn(
        sorted((n for n in own if any(name in own[n] for name, _ in objectives)), reverse=True)
        for own in by_task
    )
    return sorted(list(dict.fromkeys(best + latest))[:count])


def _refusal(message: str) -> InvalidError:
    return InvalidError.at("warm_start", message)
