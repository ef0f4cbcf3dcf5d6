"""How each result stands against a study's guards. Replicates count by their mean."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from nextbest.optimize.arrays import Rows
from nextbest.optimize.contract import Guard
from nextbest.spec.guards import Amounts, Limits, breaches, guards_in_columns
from nextbest.spec.requests import Parts
from nextbest.spec.space import Settings
from nextbest.store.tables import trials
from nextbest.studies.baseline import Task, result_numbers
from nextbest.studies.definition import Definition
from nextbest.studies.mirror import IS_FINISHED, Mirror, changed_rows
from nextbest.studies.records import numbered_trials
from nextbest.studies.scope import StudyScope

CACHED_BYTES = 128 * 2**20
PARTS_AT_ONCE = 16
"""Trials. The parts of one can take megabytes."""

_CHANGED = changed_rows(*trials.c["number", "excluded", "digest", "status", "task"])
_CHANGED = _CHANGED.where(IS_FINISHED)
_TOLD = np.dtype(
    [
        ("is_result", np.bool_),
        ("excluded", np.bool_),
        ("task", np.int16),
        ("digest", np.uint64),
        ("names", np.int32),
    ]
)

Names = tuple[tuple[str, ...], ...]
"""The parts that one result has, for each guarded metric."""


@dataclass(frozen=True)
class Verdicts:
    definition: Definition
    limits: dict[Task, Limits]
    """On each task in turn."""
    broken: Rows
    """By trial number, how many guards a result breaks or lacks the part of."""
    _told: NDArray[np.void]
    _names: dict[Names, int]
    """Results mostly have the same, so each is kept once, under a number."""

    @cached_property
    def in_columns(self) -> tuple[Guard, ...]:
        definition, limits = self.definition, list(self.limits.values())
        return guards_in_columns(limits, definition.goals.part_signs, definition.nodes)

    @property
    def nbytes(self) -> int:
        limits = sum(len(own) for each in self.limits.values() for own in each.values())
        names = sum(len(own) for each in self._names for own in each)
        return 2 * self._told.nbytes + 300 * limits + 80 * names + 1_000


_mirror: Mirror[Verdicts] = Mirror(CACHED_BYTES, lambda kept: kept.nbytes)


def verdicts_of(study: StudyScope) -> Verdicts | None:
    """None in a study without guards."""
    if not study.definition.goals.guards.metrics:
        return None
    return _mirror.read(study, partial(_updated, study))


def amounts_at(study: StudyScope, settings: Settings | None, task: Task) -> Amounts | None:
    """Of the guarded metrics. None if the configuration has no result there."""
    numbers = result_numbers(study, settings, task)
    return study.definition.goals.guards.amounts(parts_of(study, numbers)) if numbers else None


def parts_of(study: StudyScope, numbers: Sequence[int]) -> Iterator[Parts | None]:
    for start in range(0, len(numbers), PARTS_AT_ONCE):
        some = numbers[start : start + PARTS_AT_ONCE]
        yield from (row.parts for row in numbered_trials(study, some, trials.c.parts))


def _updated(study: StudyScope, known: Verdicts | None, since: int) -> Verdicts:
    definition, count = study.definition, study.row.last_number + 1
    guards, tasks = definition.goals.guards, _tasks(definition)
    told, broken, names = np.zeros(count, _TOLD), np.zeros(count, np.int64), {}
    if known:
        old = slice(len(known.broken))
        told[old], broken[old], names = known._told, known.broken, dict(known._names)
    rows = [row for row in study.run(_CHANGED, since=since) if row.status == "complete"]
    if known and not rows:
        return known if count == len(known.broken) else _grown(known, told, broken)
    changed = [row.number for row in rows]
    told[changed] = [
        (True, row.excluded, tasks.index(row.task), int(row.digest[:16], 16), 0) for row in rows
    ]
    if guards.follow_names:
        for number, parts in zip(changed, parts_of(study, changed), strict=True):
            own = tuple(map(tuple, guards.amounts([parts]).values()))
            told["names"][number] = names.setdefault(own, len(names))
    in_use = set(told["names"][told["is_result"] & ~told["excluded"]].tolist())
    every = _union(guards.metrics, [own for own, place in names.items() if place in in_use])
    live = definition.space.baseline if guards.follow_baseline else None
    limits = {task: guards.limits(amounts_at(study, live, task), every) for task in tasks}

    is_due = told["is_result"].copy()
    if known and limits == known.limits:
        limits = known.limits
        is_due &= np.isin(told["digest"], told["digest"][changed])
    for numbers, replicates in _by_configuration(study, told, np.flatnonzero(is_due)):
        own_limits = limits[tasks[told["task"][numbers[0]]]]
        broken[numbers] = sum(1 for _ in breaches(own_limits, guards.amounts(replicates)))
    return Verdicts(definition, limits, broken, told, names)


def _grown(known: Verdicts, told: NDArray[np.void], broken: Rows) -> Verdicts:
    return Verdicts(known.definition, known.limits, broken, told, known._names)


def _tasks(definition: Definition) -> list[Task]:
    return [*definition.space.tasks] or [None]


def _union(metrics: Sequence[str], names: Sequence[Names]) -> dict[str, Iterable[str]]:
    return {
        metric: sorted({name for own in names for name in own[place]})
        for place, metric in enumerate(metrics)
    }


def _by_configuration(
    study: StudyScope, told: NDArray[np.void], numbers: Rows
) -> Iterator[tuple[list[int], list[Parts | None]]]:
    """Trials and their parts. One that is excluded has no replicates."""
    digests, alone = told["digest"][numbers].tolist(), numbers * told["excluded"][numbers]
    keyed = sorted(zip(digests, alone.tolist(), numbers.tolist(), strict=True))
    parts = parts_of(study, [number for *_, number in keyed])
    for _, same in groupby(keyed, lambda key: key[:2]):
        replicates = [number for *_, number in same]
        yield replicates, [next(parts) for _ in replicates]
