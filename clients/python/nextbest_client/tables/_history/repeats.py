"""Finding the rows of a file that a study has already.

Nothing about files is remembered. Each trial of the study answers for one row with its
configuration and result, so replicates count, and a file may be re-saved, re-ordered or extended.
A row that has been corrected since waits until the trial that it contradicts is excluded.
"""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from ..._replies import limited_metrics, values_of
from ..._results import parts_by_metric
from ..._spec import is_continuous
from ..._values import JSON, identity, is_number
from ..._wording import listed

# The fewest significant digits that Excel keeps when it saves a number as text.
MIN_DIGITS = 6
# Bounds the search for a rounded row, among trials that are sorted by the size of their numbers.
MAX_COMPARED = 32
UNFINISHED = ("queued", "pending", "expired")

Numbers = tuple[float, ...]
Test = Callable[[JSON], bool]
#: What must be equal, and the numbers that may have been rounded.
Key = tuple[Hashable, Numbers]


@dataclass(frozen=True)
class Comparison:
    """By the indices of rows: those that the study has, and how others differ from a trial.

    `moved` are new, but may correct the configuration of a trial that has the same result.
    """

    repeated: set[int]
    corrected: dict[int, tuple[int, str]]
    moved: dict[int, tuple[int, str]]


class Repeats:
    """Trials are dicts, as the server answers with them or as an import takes them."""

    def __init__(self, spec: JSON) -> None:
        self._objectives = list(spec["objectives"])
        self._limited = limited_metrics(spec.get("constraints") or (), in_parts=False)
        self._continuous = [each["name"] for each in spec["parameters"] if is_continuous(each)]
        self._discrete = [each["name"] for each in spec["parameters"] if not is_continuous(each)]

    def among(self, rows: Sequence[JSON], trials: Sequence[JSON]) -> Comparison:
        """From the closest likeness to the loosest. A trial answers for one row at most."""
        free_rows, free_trials = dict(enumerate(rows)), dict(enumerate(trials))
        found = Comparison(set(), {}, {})

        def take(key: Callable[[JSON], Key], row_fits: Test, trial_fits: Test) -> None:
            some_rows = {index: key(row) for index, row in free_rows.items() if row_fits(row)}
            fitting = (each for each in free_trials.items() if some_rows and trial_fits(each[1]))
            for index, other in _pair(some_rows, ((i, key(trial)) for i, trial in fitting)).items():
                row, trial = free_rows.pop(index), free_trials.pop(other)
                if not (differences := self._differences(row, trial)):
                    found.repeated.add(index)
                elif not trial["excluded"]:
                    found.corrected[index] = trial["number"], differences

        take(self._in_full, _is_finished, _is_finished)
        take(self._by_objectives, _is_finished, lambda trial: not trial["excluded"])
        take(self._by_objectives, _is_finished, _is_finished)
        # Another result for a configuration is a replicate, unless the file has been here before.
        if found.repeated:
            take(self.configuration, _is_finished, _is_imported_verdict)
        # A queued row may have been evaluated since, whatever came of it.
        take(self.configuration, lambda row: not _is_finished(row), lambda trial: True)
        if found.repeated:
            found.moved.update(self._moved(free_rows, free_trials.values()))
        return found

    def _moved(self, rows: dict[int, JSON], trials: Iterable[JSON]) -> dict[int, tuple[int, str]]:
        """The rows that have a trial's result and all of its values but one."""
        by_result, found = defaultdict(list), {}
        for trial in filter(_is_imported_verdict, trials):
            by_result[self._result(trial)].append(trial)
        for index, row in rows.items():
            # A result that several trials share is a plateau, and tells nothing.
            if row["status"] == "complete" and len(alike := by_result[self._result(row)]) == 1:
                old = values_of(alike[0])
                changes = [
                    f"{name} is {new}, not {old[name]}"
                    for name, new in row["parameters"].items()
                    if name in old and identity(new) != identity(old[name])
                ]
                if len(changes) == 1:
                    found[index] = alike[0]["number"], changes[0]
        return found

    def _result(self, trial: JSON) -> Hashable:
        metrics = trial.get("metrics") or {}
        return trial.get("task"), *(metrics.get(name) for name in self._objectives)

    def configuration(self, trial: JSON) -> Key:
        values = values_of(trial)
        numbers = {name: values[name] for name in self._continuous if is_number(values.get(name))}
        # No value is an empty list, so that stands for an inactive one.
        exact = (identity(values.get(name, [])) for name in self._discrete)
        return (trial.get("task"), *exact, *numbers), tuple(numbers.values())

    def _by_objectives(self, trial: JSON) -> Key:
        exact, numbers = self.configuration(trial)
        told = _measured(trial, self._objectives) if trial["status"] == "complete" else {}
        return (exact, trial["status"], *told), (*numbers, *told.values())

    def _in_full(self, trial: JSON) -> Key:
        (exact, numbers), modelled = self.configuration(trial), self._modelled(trial)
        return (exact, trial["status"], *modelled), (*numbers, *modelled.values())

    def _modelled(self, trial: JSON) -> dict[str, float]:
        """The numbers of a result that bear on the study's answers."""
        if trial["status"] != "complete":
            return {}
        metrics = dict.fromkeys([*self._objectives, *self._limited])
        numbers = _measured(trial, metrics)
        parts = parts_by_metric(trial.get("parts") or {}, self._objectives[0])
        named = {"the standard error of": trial.get("standard_errors") or {}}
        for metric in metrics:
            words = "the part of" if metric == self._objectives[0] else f"the {metric} of"
            named[words] = parts.get(metric, {})
        for words, by_name in named.items():
            numbers |= {f"{words} {name}": number for name, number in sorted(by_name.items())}
        return numbers

    def _differences(self, row: JSON, trial: JSON) -> str:
        if not _is_finished(row):
            return ""
        if row["status"] != trial["status"]:
            return f"it is {row['status']}, not {trial['status']}"
        old = self._modelled(trial)
        changed = [
            f"{name} is {new:.12g}, not {old[name]:.12g}"
            for name, new in self._modelled(row).items()
            if name in old and not _one_rounds_the_other(new, old[name])
        ]
        told = _measured(row, [*self._objectives, *self._limited])
        return listed(changed + [f"{name} is measured" for name in told if name not in old])


def _measured(trial: JSON, names: Iterable[str]) -> dict[str, float]:
    metrics = trial.get("metrics") or {}
    return {name: metrics[name] for name in names if metrics.get(name) is not None}


def _is_finished(trial: JSON) -> bool:
    return trial["status"] not in UNFINISHED


def _is_imported_verdict(trial: JSON) -> bool:
    """A failure says nothing that a later row could contradict."""
    has_verdict = trial["status"] in ("complete", "infeasible")
    return has_verdict and trial["origin"] == "imported" and not trial["excluded"]


def _pair(rows: dict[int, Key], trials: Iterable[tuple[int, Key]]) -> dict[int, int]:
    """From a row's index to that of its trial: equal ones first, then rounded ones."""
    free = defaultdict(list)
    for index, key in trials:
        free[key].append(index)
    pairs, unpaired = {}, []
    for index, key in rows.items():
        if free.get(key):
            pairs[index] = free[key].pop()
        else:
            unpaired.append((index, key))

    groups: dict[Hashable, list[tuple[Numbers, int]]] = defaultdict(list)
    for (exact, numbers), left in sorted(free.items(), key=lambda item: _size(item[0][1])):
        groups[exact] += [(numbers, index) for index in left]
    for index, (exact, numbers) in unpaired:
        group = groups[exact]
        middle = bisect(group, _size(numbers), key=lambda each: _size(each[0]))
        nearest = range(max(0, middle - MAX_COMPARED), middle + MAX_COMPARED)
        for place in sorted(nearest, key=lambda place: abs(place + 0.5 - middle)):
            if place < len(group) and all(map(_one_rounds_the_other, numbers, group[place][0])):
                pairs[index] = group.pop(place)[1]
                break
    return pairs


def _size(numbers: Numbers) -> float:
    return sum(map(abs, numbers))


def _one_rounds_the_other(first: float, second: float) -> bool:
    if not math.isclose(first, second, rel_tol=10.0 ** (1 - MIN_DIGITS)):
        return False
    short, long = sorted(
        (Decimal(repr(number)).normalize() for number in (first, second)), key=_digits
    )
    last_place = short.adjusted() + 1 - max(_digits(short), MIN_DIGITS)
    return abs(short - long) <= Decimal(5).scaleb(last_place - 1)


def _digits(number: Decimal) -> int:
    return len(number.as_tuple().digits)
