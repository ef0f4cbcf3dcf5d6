"""Guesses each parameter's `when`, from the trials that have it and those that don't.

A guess makes the parameter active in every trial that has it, and in as few others as it can.
Sets of trials are the bits of an integer.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._values import JSON
from ._distributions import values_of
from ._runs import Run

When = dict[str, list[Any]]

FEW_VALUES = 16
"""A parameter with more can part any few trials by chance, and so has to explain them all."""
MAX_PARENT_VALUES = 1_000
RETIRED_RUNS = 5


class Evidence:
    def __init__(self, runs: Sequence[Run], parameters: Mapping[str, JSON]) -> None:
        self._runs, self._parameters = runs, parameters
        self._whole = sum(run.is_whole << place for place, run in enumerate(runs))
        self._with: dict[str, int] = defaultdict(int)
        self._at: dict[str, dict[Any, int]] = {
            name: defaultdict(int)
            for name, each in parameters.items()
            if 0 < len(values_of(each)) <= MAX_PARENT_VALUES
        }
        for place, run in enumerate(runs):
            for name, value in run.values.items():
                self._with[name] |= 1 << place
                if name in self._at:
                    self._at[name][value] |= 1 << place

    def when_of(self, name: str, stated: When) -> When:
        """The `stated` one stays until a trial contradicts it, and another does better."""
        is_possible = not self._with[name] & ~self._active(stated)
        if is_possible and not self._unexplained(name, stated):
            return stated
        guess = self._guess(name)
        misses = [self._unexplained(name, each).bit_count() for each in (guess, stated)]
        return stated if is_possible and misses[0] >= misses[1] else guess

    def is_retired(self, name: str, when: When) -> bool:
        """Whether the program has stopped asking for it."""
        lacking, having = self._unexplained(name, when), self._with[name]
        is_since = not lacking & ((1 << having.bit_length()) - 1)
        return is_since and lacking.bit_count() >= RETIRED_RUNS and having.bit_count() > 2

    def _active(self, when: When) -> int:
        active = -1
        for parent, values in when.items():
            at = self._at.get(parent, {})
            active &= sum(at.get(value, 0) for value in set(values))
        return active

    def _unexplained(self, name: str, when: When) -> int:
        return self._whole & ~self._with[name] & self._active(when)

    def _guess(self, name: str) -> When:
        when: When = {}
        while lacking := self._unexplained(name, when):
            options = self._options(name, lacking, when)
            if (best := max(options, key=lambda option: option[0], default=None)) is None:
                break
            when |= best[1]
        for parent in list(when):
            rest = {each: values for each, values in when.items() if each != parent}
            if self._unexplained(name, rest) == lacking:
                when = rest
        return when

    def _options(self, name: str, lacking: int, taken: When) -> Iterator[tuple[Any, When]]:
        """The parents whose values rule out some of the `lacking` trials, each after its rank."""
        having = self._with[name]
        order = list(self._runs[having.bit_length() - 1].values)
        own_place = order.index(name)
        for place, parent in enumerate(order):
            if parent in taken or parent not in self._at or having & ~self._with[parent]:
                continue
            values = self._allowed(parent, having, lacking)
            ruled_out = lacking & ~self._active({parent: values})
            is_earlier = place < own_place
            is_small = len(values_of(self._parameters[parent])) <= FEW_VALUES
            is_credible = (is_earlier and is_small) or ruled_out == lacking
            # The parent is then in more trials than its child, so no guesses go in a cycle.
            if ruled_out & self._with[parent] and is_credible:
                is_named = any(str(each).lower() in name.lower() for each in values if each != "")
                is_named &= isinstance(values[0], str)
                rank = ruled_out.bit_count(), is_earlier, is_named, is_small, place
                yield rank, {parent: values}

    def _allowed(self, parent: str, having: int, lacking: int) -> list[Any]:
        """Those seen with the child. For a count, all up to the nearest that were seen without."""
        at, parameter = self._at[parent], self._parameters[parent]
        seen = [value for value, runs in at.items() if runs & having]
        if parameter["type"] != "integer":
            return seen
        values, low, high = sorted({*values_of(parameter), *at}), min(seen), max(seen)
        without = [value for value, runs in at.items() if runs & lacking and value not in seen]
        below = max((x for x in without if x < low), default=values[0] - 1)
        above = min((x for x in without if x > high), default=values[-1] + 1)
        holes = without if len(values) <= FEW_VALUES else ()
        return [x for x in values if below < x < above and x not in holes]
