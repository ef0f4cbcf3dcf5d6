"""What a reader must know of the guards: which parts break theirs, are lacking, or are at risk."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import scipy

from nextbest.errors import brief
from nextbest.optimize.contract import PartsForecast
from nextbest.spec.constraints.guards import Amounts, Breach, Limits, breaches
from nextbest.spec.space import Settings
from nextbest.studies.messages.caveats import (
    HAIR_IN_SDS,
    awaiting_baseline,
    lacked,
    missed,
    with_parts,
)
from nextbest.studies.messages.wording import grouped, joined, listed, named, on_tasks, trials_named
from nextbest.studies.results.guards import Verdicts, amounts_at, parts_of, verdicts_of
from nextbest.studies.results.replicates import Task, measured_at
from nextbest.studies.results.standings import Standings, standings_of
from nextbest.studies.scope import StudyScope
from nextbest.studies.trials.records import find_trial

LIKELY = 0.5


def broken_guards(limits: Limits, amounts: Amounts) -> str | None:
    """`its 'load' is 3 in 'A' (must be at most 2); it lacks the 'load' of 'B'`, the worst first."""
    found = list(breaches(limits, amounts))
    lacks = [each for each in found if each.amount is None]
    clauses = [_outside(limits, found), f"it {lacked(lacks)}" if lacks else None]
    return "; ".join(filter(None, clauses)) or None


def nearest_miss(study: StudyScope, standings: Standings) -> str | None:
    """Where nothing is best: what the guards hold against the result that misses the fewest."""
    verdicts, numbers = verdicts_of(study), standings.numbers
    if verdicts is None or not len(numbers):
        return None
    number = int(numbers[np.lexsort((verdicts.broken[numbers], verdicts.lacking[numbers]))[0]])
    task, amounts = _result(study, number)
    if not (fault := broken_guards(verdicts.limits[task], amounts)):
        return None
    lack = next((b for b in breaches(verdicts.limits[task], amounts) if b.amount is None), None)
    advice = lack and f"A result can be best only {with_parts(lack)}."
    return joined(f"Trial {number} comes nearest to keeping the guards, but {fault}.", advice)


def beside_the_best(study: StudyScope, standings: Standings) -> Iterator[str]:
    verdicts = verdicts_of(study)
    if verdicts is None:
        return
    if rivals := _better_but_lacking(standings, verdicts):
        task, amounts = _result(study, rivals[0])
        lacks = lacked(list(breaches(verdicts.limits[task], amounts)))
        yield (
            f"{trials_named(rivals).capitalize()} might be better, but cannot be held to the "
            f"guards: trial {rivals[0]} {lacks}."
        )
    if len(numbers := standings.numbers[verdicts.has_others[standings.numbers]]):
        task, amounts = _result(study, int(numbers[0]))
        others = verdicts.by_task[task].others(study.definition.goals.guards, amounts)
        yield not_in_the_baseline(int(numbers[0]), others)
    if unconfirmed := _unconfirmed(study, standings):
        yield unconfirmed


def not_in_the_baseline(number: int, others: dict[str, list[str]]) -> str:
    parts = listed([f"the {brief(metric)} of {named(own)}" for metric, own in others.items()])
    return (
        f"Trial {number} has parts that the baseline's result lacks, so no relative guard holds "
        f"for them: {parts}."
    )


def guard_risk(
    study: StudyScope, settings: Settings, task: Task, forecasts: Sequence[PartsForecast]
) -> str | None:
    """Of a prediction. The configuration's own results count for more than the forecasts."""
    verdicts, definition = verdicts_of(study), study.definition
    if verdicts is None:
        return None
    blend, log_chance, unknown = definition.spec.blend(task), 0.0, dict[str, None]()
    closest: list[tuple[float, str]] = []
    lacks: str | None = None
    for member in blend:
        limits, where = verdicts.limits[member], on_tasks([member])
        told = amounts_at(study, settings, member)
        found = [] if told is None else list(breaches(limits, told))
        if outside := _outside(limits, found):
            return f"Its result{where} breaks a guard: {outside}."
        if told is not None and not found:
            continue
        lacks = lacks or (
            f"Its result{where} {lacked(found)}, so it cannot be best." if found else None
        )
        expected = _expected(study, verdicts, member, forecasts)
        unknown |= dict.fromkeys(metric for metric in limits if metric not in expected)
        rooms = {
            Breach(metric, part, mean): _room(mean, sd, *limits[metric][part])
            for metric, own in expected.items()
            for part, (mean, sd) in own.items()
        }
        if outside := _outside(limits, [b for b, room in rooms.items() if room < -HAIR_IN_SDS]):
            return f"It is expected to break a guard{where}: {outside}."
        log_chance += scipy.special.log_ndtr(list(rooms.values())).sum()
        closest += [(room, str(each.part)) for each, room in rooms.items() if room < 2]
    parts = list(dict.fromkeys(part for _, part in sorted(closest)))
    likeliest = f", most likely in {named(parts)}" if parts else ""
    waiting = definition.goals.guards.follow_baseline and standings_of(study).waiting(blend)
    return joined(
        lacks,
        f"It may well break a guard{likeliest}." if log_chance < math.log(LIKELY) else None,
        awaiting_baseline(study, waiting) if waiting else None,
        f"The guards on {named([*unknown])} could not be checked: the results do not show yet "
        "what moves each part."
        if unknown
        else None,
    )


def _outside(limits: Limits, found: Sequence[Breach]) -> str | None:
    def ranked(metric: str, part: str, amount: float) -> tuple[float, str]:
        low, high = limits[metric][part]
        end = low if amount < low else high
        words = f"{amount:.6g} in {brief(part)} (must be {missed(amount, low, high)})"
        return -abs(amount - end) / (max(abs(amount), abs(end)) or 1), words

    by_metric = grouped(
        (metric, ranked(metric, part, amount))
        for metric, part, amount in found
        if part is not None and amount is not None
    )
    clauses = (
        f"its {brief(metric)} is {listed([words for _, words in sorted(own)])}"
        for metric, own in by_metric.items()
    )
    return "; ".join(clauses) or None


def _result(study: StudyScope, number: int) -> tuple[Task, Amounts]:
    """The task of one that counts, and the amounts of its replicates."""
    row = find_trial(study, str(number))
    amounts = amounts_at(study, study.settings_of(row), row.task)
    assert amounts is not None
    return row.task, amounts


def _better_but_lacking(standings: Standings, verdicts: Verdicts) -> list[int]:
    """Results that only lack parts, and beat every candidate of their task in some objective."""
    numbers, count = standings.numbers, len(standings.goals.objectives)
    means, tasks = standings.means[:, :count], standings.tasks(numbers)
    is_candidate = np.isin(numbers, standings.candidates)
    incumbents = np.full((len(standings.bounds), count), -np.inf)
    np.maximum.at(incumbents, tasks[is_candidate], means[is_candidate])
    lacking = verdicts.lacking[numbers]
    only_lacks = (lacking > 0) & (lacking == verdicts.broken[numbers])
    rivals: list[int] = numbers[only_lacks & (means > incumbents[tasks]).any(1)].tolist()
    return rivals


def _unconfirmed(study: StudyScope, standings: Standings) -> str | None:
    """For an average: a configuration that leads on one task, and has not been run on all."""
    if not study.definition.spec.is_average:
        return None
    candidates = standings.candidates
    levels, merits = standings.tasks(candidates), standings.merits[:, 0]
    for level in np.unique(levels):
        row = find_trial(study, str(candidates[levels == level][merits[levels == level].argmax()]))
        measured = measured_at(study, study.settings_of(row))
        if measured.missing and np.isin([*measured.trials.values()], candidates).all():
            return (
                f"Trial {row.number} leads{on_tasks([row.task])}, but is not known to keep the "
                f"guards until its configuration has been run{on_tasks(measured.missing)}."
            )
    return None


def _expected(
    study: StudyScope, verdicts: Verdicts, task: Task, forecasts: Sequence[PartsForecast]
) -> dict[str, dict[str, Sequence[float]]]:
    """Means and sds, by metric and part. One that has never varied stays as it was last told."""
    definition, standings = study.definition, standings_of(study)
    signs, level = list(definition.goals.part_signs.items()), definition.space.task_level(task) or 0
    numbers = standings.numbers[standings.tasks(standings.numbers) == level][::-1]
    fullest = numbers[verdicts.lacking[numbers].argsort(kind="stable")[:1]].tolist()
    told, expected = definition.goals.guards.amounts(parts_of(study, fullest)), {}
    for each in (each for each in forecasts if each.task == level):
        metric, sign = signs[each.column]
        by_node = dict(zip(each.nodes.tolist(), (each.moments * [sign, 1]).tolist(), strict=True))
        own: dict[str, Sequence[float]] = {}
        for part in verdicts.limits[task].get(metric, ()):
            if moments := by_node.get(definition.nodes.of(part)):
                own[part] = moments
            elif part in told[metric]:
                own[part] = told[metric][part], 0.0
        if own:
            expected[metric] = own
    return expected


def _room(mean: float, sd: float, low: float, high: float) -> float:
    """To the nearer limit, in standard deviations."""
    room = min(mean - low, high - mean)
    return room / sd if sd else math.inf if room >= 0 else -math.inf
