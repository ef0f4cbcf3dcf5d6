"""How each result stands against a study's guards. Replicates count by their mean."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from nextbest.optimize.arrays import Flags, Rows
from nextbest.optimize.contract import Guard
from nextbest.spec.constraints.guards import (
    Amounts,
    Breach,
    Guards,
    Limits,
    Names,
    breaches,
    guards_in_columns,
)
from nextbest.spec.requests import Parts
from nextbest.spec.space import Settings
from nextbest.store.tables import trials
from nextbest.studies.mirror import IS_FINISHED, Mirror, changed_rows
from nextbest.studies.results.replicates import Task, result_numbers
from nextbest.studies.scope import Row, StudyScope
from nextbest.studies.trials.records import numbered_trials

CACHED_BYTES = 128 * 2**20
PARTS_AT_ONCE = 16
"""Trials. The parts of one can take megabytes."""

_CHANGED = changed_rows(*trials.c["number", "excluded", "digest", "status", "task", "outdated"])
_CHANGED = _CHANGED.where(IS_FINISHED)
_TOLD = np.dtype(
    [
        ("is_result", np.bool_),
        ("excluded", np.bool_),
        ("task", np.int16),
        ("digest", np.uint64),
        ("names", np.int32),
        ("broken", np.int64),
        ("lacking", np.int64),
        ("has_others", np.bool_),
    ]
)

_NameSet = frozenset[tuple[str, str]]
"""The metrics and parts that one result has, where limits hold for all that are told."""


@dataclass(frozen=True)
class TaskGuards:
    """What the results on one task are held to."""

    limits: Limits
    live: Amounts | None
    """None if no limit follows the baseline's result, or there is none."""
    gaps: list[Breach]
    """What that result lacks. Nothing can be best until it is told."""

    @classmethod
    def of(cls, guards: Guards, live: Amounts | None, names: Names) -> "TaskGuards":
        return cls(guards.limits(live, names), live, guards.gaps(live) if live else [])

    def others(self, guards: Guards, amounts: Amounts) -> dict[str, list[str]]:
        """By metric, the parts that would have a relative limit, if the baseline had them."""
        live = {m: own for m, own in (self.live or {}).items() if m in guards.follow_live_names}
        others = {m: sorted(amounts[m].keys() - own.keys()) for m, own in live.items() if own}
        return {metric: parts for metric, parts in others.items() if parts}


@dataclass(frozen=True)
class Verdicts:
    """Its arrays go by trial number."""

    by_task: dict[Task, TaskGuards]
    """On each task in turn."""
    in_columns: tuple[Guard, ...]
    _told: NDArray[np.void]
    _names: dict[_NameSet, int]
    """Results mostly have the same, so each is kept once, under a number."""
    _basis: tuple[object, ...]
    """What the limits follow from."""

    @property
    def limits(self) -> dict[Task, Limits]:
        return {task: each.limits for task, each in self.by_task.items()}

    @property
    def broken(self) -> Rows:
        """How many guards a result breaks or lacks the part of."""
        return self._told["broken"]

    @property
    def lacking(self) -> Rows:
        """Of those, the latter."""
        return self._told["lacking"]

    @property
    def has_others(self) -> Flags:
        """Whether it has any of `TaskGuards.others`."""
        return self._told["has_others"]

    def names_before(self, number: int) -> dict[str, list[str]]:
        """The parts of the earlier results that count, of the metrics in `Guards.follow_names`."""
        return _union(_in_use(self._told[:number], self._names))

    @property
    def nbytes(self) -> int:
        limits = sum(len(own) for each in self.limits.values() for own in each.values())
        return 2 * self._told.nbytes + 400 * limits + 160 * sum(map(len, self._names)) + 1_000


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


def fullest_replicate(study: StudyScope, row: Row) -> int:
    """The result itself or, if it lacks a guarded part, the earliest of those that lack fewest."""
    if (verdicts := verdicts_of(study)) is None:
        return int(row.number)
    guards, limits = study.definition.goals.guards, verdicts.limits[row.task]

    def lacking(parts: Parts | None) -> int:
        return sum(each.amount is None for each in breaches(limits, guards.amounts([parts])))

    if not lacking(row.parts):
        return int(row.number)
    numbers = result_numbers(study, study.settings_of(row), row.task, study.definition.goals.signs)
    return min(zip(map(lacking, parts_of(study, numbers)), numbers, strict=True))[1]


def parts_of(study: StudyScope, numbers: Sequence[int]) -> Iterator[Parts | None]:
    for start in range(0, len(numbers), PARTS_AT_ONCE):
        some = numbers[start : start + PARTS_AT_ONCE]
        yield from (row.parts for row in numbered_trials(study, some, trials.c.parts))


def _updated(study: StudyScope, known: Verdicts | None, since: int) -> Verdicts:
    definition, count = study.definition, study.row.last_number + 1
    guards, tasks = definition.goals.guards, list[Task](definition.space.tasks) or [None]
    told, names = np.zeros(count, _TOLD), dict(known._names) if known else {}
    if known:
        told[: len(known._told)] = known._told
    rows = [row for row in study.run(_CHANGED, since=since) if row.status == "complete"]
    if known and not rows:
        return replace(known, _told=told, _names=names)
    changed = [row.number for row in rows]
    told[["is_result", "excluded", "task", "digest"]][changed] = [
        (True, row.excluded or row.outdated, tasks.index(row.task), int(row.digest[:16], 16))
        for row in rows
    ]
    if guards.follow_names:
        for number, parts in zip(changed, parts_of(study, changed), strict=True):
            amounts = guards.amounts([parts])
            own = frozenset((m, part) for m in guards.follow_names for part in amounts[m])
            told["names"][number] = names.setdefault(own, len(names))
    in_use, live = _in_use(told, names), definition.space.baseline
    lives = [result_numbers(study, live, task) if guards.follow_baseline else [] for task in tasks]

    is_due = told["is_result"].copy()
    if known and known._basis == (in_use, lives):
        verdicts = replace(known, _told=told, _names=names)
    else:
        every = _union(in_use)
        means = (guards.amounts(parts_of(study, own)) if own else None for own in lives)
        by_task = {t: TaskGuards.of(guards, m, every) for t, m in zip(tasks, means, strict=True)}
        limits = [each.limits for each in by_task.values()]
        columns = guards_in_columns(limits, definition.goals.part_signs, definition.nodes)
        verdicts = Verdicts(by_task, columns, told, names, (in_use, lives))
    if known and known.by_task == verdicts.by_task:
        is_due &= np.isin(told["digest"], told["digest"][changed])
    for numbers, replicates in _by_configuration(study, told, np.flatnonzero(is_due)):
        held_to = verdicts.by_task[tasks[told["task"][numbers[0]]]]
        amounts = guards.amounts(replicates)
        found = [each.amount for each in breaches(held_to.limits, amounts)]
        told["broken"][numbers], told["lacking"][numbers] = len(found), found.count(None)
        told["has_others"][numbers] = bool(held_to.others(guards, amounts))
    return verdicts


def _in_use(told: NDArray[np.void], names: dict[_NameSet, int]) -> list[_NameSet]:
    places = set(told["names"][told["is_result"] & ~told["excluded"]].tolist())
    return [own for own, place in names.items() if place in places]


def _union(names: Iterable[_NameSet]) -> dict[str, list[str]]:
    by_metric = groupby(sorted(set().union(*names)), itemgetter(0))
    return {metric: [part for _, part in pairs] for metric, pairs in by_metric}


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
