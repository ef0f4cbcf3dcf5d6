"""A scale numbers a parameter's values from 0, and maps values to those levels and back.

Levels are for the optimiser alone: nothing stores them, so the numbering is free to change.
"""

import math
from bisect import bisect, bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

from nextbest.errors import brief
from nextbest.spec.fields import Setting, Value, identity, is_quantity

# How far a number may lie from a value and still match it.
RELATIVE_TOLERANCE = 1e-9

LevelFinder = Callable[[Any], int]


class _Remembered(dict[Value, int]):
    def __init__(self, find: LevelFinder, room: int) -> None:
        self._find, self._room = find, room

    def __missing__(self, value: Value) -> int:
        level = self._find(value)
        if len(self) < self._room:
            self[value] = level
        return level


class Scale:
    size: int
    ordered: bool
    numeric: bool
    """Its values are quantities, which can be added up and subtracted."""
    rising = False
    """They are known to rise with the level. Other scales are short enough to walk through."""
    log = False
    continuous_span = 0.0
    """The width of its range, if any number in that is a value."""

    def value_at(self, level: int) -> Value:
        raise NotImplementedError

    def level_of(self, value: Setting) -> int:
        """Raises `ValueError` if there is none."""
        raise NotImplementedError

    def finder(self, room: int) -> LevelFinder:
        """`level_of` for a history's millions of checked values. It may remember `room` of them."""
        return _Remembered(self.level_of, room).__getitem__

    def checked(self, value: Setting, tolerance: float = RELATIVE_TOLERANCE) -> Setting:
        """The value as the scale has it: 3 for 3.0, say. `tolerance` is for continuous ranges."""
        return self.value_at(self.level_of(value))

    def with_live(self, value: Setting) -> "Scale":
        """A scale that has the baseline's value, as an extra level if need be."""
        try:
            self.level_of(value)
        except ValueError:
            if not (self.numeric and is_quantity(value)):
                raise
            return self._with_number(value)
        return self

    def number_at(self, level: int) -> float:
        number = self.value_at(level)
        assert isinstance(number, int | float), "only numeric scales are computed with"
        return number

    @property
    def knots(self) -> Sequence[int]:
        """The levels between which the numbers follow straight lines.

        One is that nearest to 0, so that small numbers don't carry the rounding of a far end.
        """
        if not self.rising:
            return range(self.size)
        return sorted({0, self._level_nearest(0), self.size - 1})

    @property
    def ends(self) -> tuple[float, float]:
        """Its lowest and its highest number."""
        return self.number_at(self._ranked[0]), self.number_at(self._ranked[-1])

    def levels_between(self, low: float, high: float) -> Sequence[int]:
        levels = range(self.size)
        if not self.rising:
            return tuple(level for level in levels if low <= self.number_at(level) <= high)
        first = bisect_left(levels, low, key=self.number_at)
        return range(first, bisect(levels, high, key=self.number_at))

    def level_like(self, value: Setting) -> int | None:
        """For a value of another study: its own level, or else that of the nearest number."""
        try:
            return self.level_of(value)
        except ValueError:
            if not (self.numeric and is_quantity(value)):
                return None
        return self._level_nearest(value)

    def _level_nearest(self, number: float) -> int:
        ranked = self._ranked
        above = bisect(ranked, number, key=self.number_at)
        neighbours = ranked[max(0, above - 1) : above + 1]
        return min(neighbours, key=lambda level: abs(self.number_at(level) - number))

    @cached_property
    def _ranked(self) -> Sequence[int]:
        return range(self.size) if self.rising else sorted(range(self.size), key=self.number_at)

    def _with_number(self, number: float) -> "Scale":
        return _Interrupted(self, number)


class _Interrupted(Scale):
    """A rising scale with one more number, in its place among the others."""

    ordered = numeric = rising = True

    def __init__(self, regular: Scale, number: float) -> None:
        self._regular = regular
        self._extra = Listed([number], ordered=True)
        self._place = bisect(range(regular.size), number, key=regular.number_at)
        self.size = regular.size + 1

    def value_at(self, level: int) -> Value:
        if level == self._place:
            return self._extra.value_at(0)
        return self._regular.value_at(level - (level > self._place))

    def level_of(self, value: Setting) -> int:
        try:
            level = self._regular.level_of(value)
        except ValueError:
            if self._extra.find(value) is None:
                raise
            return self._place
        return level + (level >= self._place)

    @property
    def knots(self) -> Sequence[int]:
        around = (self._place - 1, self._place, self._place + 1)
        regular = (level + (level >= self._place) for level in self._regular.knots)
        return sorted({*regular, *(level for level in around if 0 <= level < self.size)})


class Listed(Scale):
    def __init__(self, values: Sequence[Value], ordered: bool) -> None:
        self.values = values
        self.size = len(values)
        self.ordered = ordered
        self.numeric = ordered and all(map(is_quantity, values))

    @cached_property
    def _levels(self) -> dict[object, int]:
        return {identity(value): level for level, value in enumerate(self.values)}

    @cached_property
    def _sorted_numbers(self) -> list[float]:
        return sorted(filter(is_quantity, self.values))

    def value_at(self, level: int) -> Value:
        return self.values[level]

    def level_of(self, value: Setting) -> int:
        level = self.find(value)
        if level is None:
            raise ValueError(f"{brief(value)} is not one of {brief(self.values)}")
        return level

    def finder(self, room: int) -> LevelFinder:
        # To a dict, true is 1.
        return super().finder(room) if len(set(self.values)) == self.size else self.level_of

    def find(self, value: Setting) -> int | None:
        level = self._levels.get(identity(value))
        if level is None and isinstance(value, float):
            above = bisect(self._sorted_numbers, value)
            neighbours = self._sorted_numbers[max(0, above - 1) : above + 1]
            for listed in sorted(neighbours, key=lambda each: abs(each - value)):
                # Rounding does not turn one integer into another.
                is_other_integer = isinstance(listed, int) and value.is_integer()
                if not is_other_integer and math.isclose(listed, value, rel_tol=RELATIVE_TOLERANCE):
                    return self._levels[listed]
        return level

    def with_live(self, value: Setting) -> Scale:
        """A live value that is no number has no known place in the order, and goes last."""
        fits = not self.ordered or isinstance(value, str) or is_quantity(value)
        if fits and not (self.numeric or isinstance(value, list)) and self.find(value) is None:
            return Listed([*self.values, value], self.ordered)
        return super().with_live(value)

    def _with_number(self, number: float) -> Scale:
        place = _place_among([self.number_at(level) for level in range(self.size)], number)
        return Listed([*self.values[:place], number, *self.values[place:]], ordered=True)


def _place_among(numbers: Sequence[float], number: float) -> int:
    """Between the first neighbours that enclose it, or at the end that it lies beyond."""
    for place, pair in enumerate(pairwise(numbers), 1):
        if min(pair) < number < max(pair):
            return place
    is_rising = numbers[0] <= numbers[-1]
    return 0 if (number < numbers[0]) == is_rising else len(numbers)


class Truth(Scale):
    size = 2
    ordered = numeric = False

    def value_at(self, level: int) -> bool:
        return bool(level)

    def level_of(self, value: Setting) -> int:
        if not isinstance(value, bool):
            raise ValueError(f"{brief(value)} is not true or false")
        return int(value)


class Order:
    """A permutation's scale: each position has a level, which numbers the item that is there."""

    def __init__(self, items: Sequence[Value]) -> None:
        self.items = Listed(items, ordered=False)
        self.size = math.factorial(len(items))

    def value_at(self, levels: Sequence[int]) -> list[Value]:
        return [self.items.value_at(level) for level in levels]

    def checked(self, value: Setting, tolerance: float = RELATIVE_TOLERANCE) -> Setting:
        return self.value_at(self.levels_of(value))

    def levels_of(self, value: Setting) -> list[int]:
        if not isinstance(value, list):
            raise ValueError(f"{brief(value)} is not a list of {brief(self.items.values)}")
        levels = [self.items.level_of(item) for item in value]
        for missing in sorted(set(range(self.items.size)).difference(levels)):
            raise ValueError(f"lacks the item {brief(self.items.value_at(missing))}")
        if len(levels) > self.items.size:
            raise ValueError("must list each item only once")
        return levels

    def levels_like(self, value: Setting) -> list[int] | None:
        """Of another study's order, if that has the same items."""
        try:
            return self.levels_of(value)
        except ValueError:
            return None
