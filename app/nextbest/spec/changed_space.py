"""The space of a study whose spec has changed, and which has trials that lie outside it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from nextbest.errors import brief
from nextbest.optimize.constraints import ParameterConstraints
from nextbest.optimize.contract import Point
from nextbest.spec.constraints import Constraint
from nextbest.spec.fields import Setting
from nextbest.spec.parameters import Parameter
from nextbest.spec.periods import Periodic
from nextbest.spec.scales import Order, Scale
from nextbest.spec.space import NO_LEVEL, Settings, Space
from nextbest.spec.validator import Validator


class ChangedSpace(Space):
    """Its scales have levels for former values too. Callers and suggestions keep to `stated`."""

    def __init__(
        self,
        stated: Space,
        parameters: Sequence[Parameter],
        baseline: Mapping[str, Setting] | None,
        wider: Sequence[Parameter],
    ) -> None:
        self._stated, by_name = stated, {each.name: each for each in wider}
        super().__init__([by_name.get(p.name, p) for p in parameters], baseline, stated.tasks)
        self.size, self.is_continuous = stated.size, stated.is_continuous
        self._locked, self._resting = stated._locked, stated._resting
        self._wider = {
            name: (wide, own)
            for name in by_name
            if isinstance(wide := self.scales[name], Scale)
            and isinstance(own := stated.scales[name], Scale)
        }

    @property
    def stated(self) -> Space:
        return self._stated

    def settings_of(self, configuration: Mapping[str, Setting], **options: Any) -> Settings:
        return self.stated.settings_of(configuration, **options)

    @cached_property
    def stated_levels(self) -> dict[int, Sequence[int]]:
        """Of the axes that have others too."""
        return {self.axis_of[name]: _levels_in(*pair) for name, pair in self._wider.items()}

    @cached_property
    def stated_ends(self) -> dict[int, dict[int, float]]:
        """By axis and level, the numbers that `settings_at` gives for continuous bounds."""
        ends = {}
        for name in self._wider.keys() & self.continua.keys():
            levels, (low, high) = self.stated_levels[self.axis_of[name]], self._wider[name][1].ends
            ends[self.axis_of[name]] = {levels[0]: low, levels[-1]: high}
        return ends

    def settings_at(self, point: Sequence[int]) -> list[Any]:
        """The level of a stated continuous bound stands for that very number."""
        settings = super().settings_at(point)
        for name, (wider, stated) in self._wider.items():
            axis, place = self.axis_of[name], self.place_of[name]
            if point[axis] not in self.stated_levels[axis]:
                continue
            if point[axis] in self.stated_ends.get(axis, ()):
                settings[place] = self.stated_ends[axis][point[axis]]
            else:
                settings[place] = stated.checked(wider.value_at(point[axis]))
        return self.rested(settings)

    def levels_of(self, settings: Settings, task: str | None = None) -> Point:
        return self.levels_near(settings, task)[0]

    def levels_near(self, settings: Settings, task: str | None) -> tuple[Point, bool]:
        try:
            return super().levels_of(settings, task), False
        except ValueError:
            configuration = dict(zip(self.scales, settings, strict=True))
        for name, scale in self.scales.items():
            if isinstance(scale, Order):
                configuration[name] = _order_like(scale, configuration[name])
        like = zip(self.levels_like(configuration), self._usual, strict=True)
        levels = [usual if level == NO_LEVEL else level for level, usual in like]
        # By way of the values, so that what is inactive there comes to rest.
        return super().levels_of(super().settings_at(levels), task), True

    @cached_property
    def _usual(self) -> Point:
        """Where a value is put that is like no level."""
        middle = [axis.size // 2 for axis in self.stated.axes]
        for axes in self.permutations:
            middle[axes.start : axes.stop] = range(len(axes))
        return super().levels_of(self.baseline or self.stated.settings_at(middle))


class ChangedValidator(Validator):
    """To lie outside the stated space is one more way of breaking the rules."""

    def __init__(self, space: ChangedSpace, constraints: Sequence[Constraint]) -> None:
        super().__init__(space, constraints)
        self._changed = space

    def fault_of(self, settings: Settings) -> str | None:
        for (name, scale), value in zip(self._changed.stated.scales.items(), settings, strict=True):
            try:
                scale.checked(value)
            except ValueError:
                return f"has no value of {brief(name)} that the study's present space has"
        return super().fault_of(settings)

    def in_levels(self) -> ParameterConstraints:
        rules = super().in_levels()
        levels = dict(rules.levels)
        for axis, stated in self._changed.stated_levels.items():
            levels[axis] = _common(stated, levels.get(axis, stated))
        expressions = rules.expressions and rules.expressions.pinning(self._changed.stated_ends)
        return replace(rules, levels=levels, expressions=expressions)


def _levels_in(wider: Scale, stated: Scale) -> Sequence[int]:
    if stated.numeric and not isinstance(stated, Periodic):
        low, high = map(wider.level_of, stated.ends)
        if stated.continuous_span or high - low + 1 == stated.size:
            return range(low, high + 1)
    return tuple(sorted(wider.level_of(stated.value_at(level)) for level in range(stated.size)))


def _common(one: Sequence[int], other: Sequence[int]) -> Sequence[int]:
    if isinstance(one, range) and isinstance(other, range):
        return range(max(one.start, other.start), min(one.stop, other.stop))
    fewer, more = sorted((one, other), key=len)
    among = set(more) if isinstance(more, tuple) else more
    return tuple(level for level in fewer if level in among)


def _order_like(scale: Order, value: Setting) -> Setting:
    """The items that it has, in its order, and then the others."""
    found = map(scale.items.find, value if isinstance(value, list) else ())
    known = [level for level in found if level is not None]
    return scale.value_at(list(dict.fromkeys([*known, *range(scale.items.size)])))
