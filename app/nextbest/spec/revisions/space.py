"""The space of a study whose spec has changed, and which has trials that lie outside it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from nextbest.errors import brief
from nextbest.optimize.constraints import ParameterConstraints
from nextbest.optimize.contract import Point
from nextbest.spec.constraints.types import Constraint
from nextbest.spec.constraints.validator import Validator
from nextbest.spec.fields import Setting
from nextbest.spec.parameters.periods import Periodic
from nextbest.spec.parameters.scales import Order, Scale
from nextbest.spec.parameters.types import Parameter
from nextbest.spec.revisions.past import Past
from nextbest.spec.space import Settings, Space


class ChangedSpace(Space):
    """Its scales have levels for former values too. Callers and suggestions keep to `stated`."""

    def __init__(
        self,
        stated: Space,
        parameters: Sequence[Parameter],
        baseline: Mapping[str, Setting] | None,
        past: Past,
    ) -> None:
        self._stated, self._strayed = stated, past.strayed
        wider = {each.name: each for each in past.wider}
        super().__init__([wider.get(p.name, p) for p in parameters], baseline, stated.tasks)
        self.size, self.is_continuous = stated.size, stated.is_continuous
        self._locked, self._resting = stated._locked, stated._resting
        self.stated_levels: dict[int, Sequence[int]] = {}
        """Of the axes that have others too."""
        self.stated_ends: dict[int, dict[int, float]] = {}
        """By axis and level, the stated bounds within wider continuous ranges."""
        for name in wider:
            wide, own = self.scales[name], stated.scales[name]
            assert isinstance(wide, Scale)
            assert isinstance(own, Scale)
            self.stated_levels[self.axis_of[name]] = _levels_in(wide, own)
            if name in self.continua:
                self.stated_ends[self.axis_of[name]] = self.continua[name].pin(*own.ends)

    @property
    def stated(self) -> Space:
        return self._stated

    def settings_of(self, configuration: Mapping[str, Setting], **options: Any) -> Settings:
        return self.stated.settings_of(configuration, **options)

    def levels_of(self, settings: Settings, task: str | None = None) -> Point:
        return self.levels_near(settings, task)[0]

    def levels_near(self, settings: Settings, task: str | None) -> tuple[Point, bool]:
        lacking = [name for name in self._strayed if not self._has(name, settings)]
        if lacking:
            settings = list(settings)
            for name in lacking:
                settings[self.place_of[name]] = self._like(name, self.setting_of(settings, name))
            settings = self.rested(settings)
        return super().levels_of(settings, task), bool(lacking)

    def _has(self, name: str, settings: Settings) -> bool:
        scale = self.scales[name]
        find = scale.levels_of if isinstance(scale, Order) else self._finders[self.axis_of[name]]
        try:
            find(self.setting_of(settings, name))
        except ValueError:
            return False
        return True

    def _like(self, name: str, value: Setting) -> Setting:
        """The nearest, as for a warm start. If there is none, the live or the middle one."""
        scale, stated = self.scales[name], self.stated.scales[name]
        if isinstance(scale, Order):
            return _order_like(scale, value)
        if (level := scale.level_like(value)) is not None:
            return scale.value_at(level)
        if self.baseline:
            live: Setting = self.setting_of(self.baseline, name)
            return live
        assert isinstance(stated, Scale)
        return stated.value_at(stated.size // 2)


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
