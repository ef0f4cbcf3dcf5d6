"""Finding the rows of a file that a study has already.

Nothing about files is remembered. Each trial of the study answers for one row with its
configuration and result, so replicates count, and a file may be re-saved, re-ordered or extended.
"""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Hashable, Sequence
from decimal import Decimal

from .._values import JSON
from ._domains import identity, is_continuous

# The fewest significant digits that Excel keeps when it saves a number as text.
MIN_DIGITS = 6
# Bounds the search for a rounded row, among trials that are sorted by the size of their numbers.
MAX_COMPARED = 32
UNFINISHED = ("queued", "pending", "expired")

Numbers = tuple[float, ...]


class Repeats:
    """Trials are dicts, as the server answers with them or as an import takes them."""

    def __init__(self, spec: JSON) -> None:
        self._objectives = list(spec["objectives"])
        self._continuous = [each["name"] for each in spec["parameters"] if is_continuous(each)]
        self._discrete = [each["name"] for each in spec["parameters"] if not is_continuous(each)]

    def among(self, rows: Sequence[JSON], trials: Sequence[JSON]) -> set[int]:
        """The indices of the rows that the trials answer for."""
        finished = [index for index, row in enumerate(rows) if row["status"] not in UNFINISHED]
        pairs = self._pair(rows, finished, trials, by_result=True)
        # A queued row may have been evaluated since, whatever came of it.
        waiting = [index for index, row in enumerate(rows) if row["status"] in UNFINISHED]
        used = set(pairs.values())
        spare = [trial for index, trial in enumerate(trials) if index not in used]
        return {*pairs, *self._pair(rows, waiting, spare, by_result=False)}

    def configuration(self, trial: JSON) -> Hashable:
        return self._key(trial, by_result=False)

    def _key(self, trial: JSON, by_result: bool) -> tuple[Hashable, Numbers]:
        """What must be equal, and the numbers that may have been rounded."""
        values = trial["parameters"]
        exact = (trial.get("task"), *(identity(values[name]) for name in self._discrete))
        numbers = [values[name] for name in self._continuous]
        if by_result and trial["status"] == "complete":
            numbers += [trial["metrics"][name] for name in self._objectives]
        return (exact, by_result and trial["status"]), tuple(numbers)

    def _pair(
        self, rows: Sequence[JSON], indices: list[int], trials: Sequence[JSON], by_result: bool
    ) -> dict[int, int]:
        """From a row's index to that of its trial: equal ones first, then rounded ones."""
        free = defaultdict(list)
        for index, trial in enumerate(trials if indices else ()):
            free[self._key(trial, by_result)].append(index)
        pairs, unpaired = {}, []
        for index in indices:
            key = self._key(rows[index], by_result)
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
