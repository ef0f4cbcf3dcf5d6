"""Whole configurations: by name for callers, as settings for the store, as levels for models."""

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from nextbest.errors import InvalidError, brief
from nextbest.optimize.contract import Axis, Branch, Point
from nextbest.spec.fields import Setting, json_bytes
from nextbest.spec.parameters.conditions import Conditions
from nextbest.spec.parameters.periods import Periodic, turn
from nextbest.spec.parameters.ranges import Continuum
from nextbest.spec.parameters.scales import RELATIVE_TOLERANCE, LevelFinder, Order, Scale
from nextbest.spec.parameters.types import Parameter, scale_of, whens_of

Settings = Sequence[Any]
"""Each parameter's value, in the order of the spec. An inactive one *rests*: it has its live value,
or else one that never changes."""

NO_LEVEL = -1
REMEMBERED_LEVELS = 200_000


class Space:
    def __init__(
        self,
        parameters: Sequence[Parameter],
        baseline: Mapping[str, Setting] | None = None,
        tasks: Sequence[str] = (),
    ) -> None:
        """Raises `InvalidError` if the baseline does not fit."""
        self.tasks = tasks
        self.scales = {each.name: _scale_of(each, baseline or {}) for each in parameters}
        self.place_of = {name: place for place, name in enumerate(self.scales)}
        """Among the settings."""
        self.axis_of: dict[str, int] = {}
        """Of a permutation, its first."""
        axes: list[Axis] = []
        for name, scale in self.scales.items():
            self.axis_of[name] = len(axes)
            axes += _axes_of(scale)
        self.axes = (*axes, Axis(len(tasks), ordered=False)) if tasks else tuple(axes)
        self.permutations = tuple(
            range(self.axis_of[name], self.axis_of[name] + scale.items.size)
            for name, scale in self.scales.items()
            if isinstance(scale, Order) and scale.size > 1
        )
        self.periodic = {
            name: scale for name, scale in self.scales.items() if isinstance(scale, Periodic)
        }
        lines = self.scales | {name: scale.line for name, scale in self.periodic.items()}
        self.continua = {name: line for name, line in lines.items() if isinstance(line, Continuum)}
        self.is_continuous = any(scale.size > 1 for scale in self.continua.values())
        self._has_orders = any(isinstance(scale, Order) for scale in self.scales.values())
        self.conditions = Conditions(whens_of(parameters), self.scales)
        self._resting = {name: _middle_of(self.scales[name]) for name in self.conditions.order}
        self.baseline = None if baseline is None else self.settings_of(baseline, field="baseline")
        self.dormant = frozenset(self.inactive_in(self.baseline) if self.baseline else ())
        """Those that have no live value, as they are inactive in the baseline."""
        if self.baseline:
            self._resting = {name: self.setting_of(self.baseline, name) for name in self._resting}

    def __getstate__(self) -> dict[str, Any]:
        """It can travel to a worker's process, as part of a problem's constraints."""
        return {name: each for name, each in vars(self).copy().items() if name != "_finders"}

    @property
    def stated(self) -> "Space":
        """As the spec has it. That of a changed study may have levels for former values too."""
        return self

    @cached_property
    def size(self) -> int:
        """The number of configurations, unless it is continuous. Conditions make them fewer."""
        return math.prod(scale.size for scale in self.scales.values())

    @cached_property
    def name_at(self) -> dict[int, str]:
        """The reverse of `axis_of`."""
        return {axis: name for name, axis in self.axis_of.items()}

    @cached_property
    def locked_bytes(self) -> int:
        """The size, as JSON, of the part of a configuration that a caller may leave out."""
        return json_bytes(self._locked)

    @cached_property
    def _locked(self) -> dict[str, Setting]:
        return {name: _middle_of(scale) for name, scale in self.scales.items() if scale.size == 1}

    @cached_property
    def branches(self) -> tuple[Branch, ...]:
        """The conditions, in levels."""
        return tuple(
            Branch(
                {self.axis_of[name]: tuple(sorted(own)) for name, own in each.needs.items()},
                dict(chain.from_iterable(map(self._resting_levels, each.names))),
            )
            for each in self.conditions.all
        )

    def _resting_levels(self, name: str) -> Iterable[tuple[int, int]]:
        return self.levels_by_axis(name, self._resting[name])

    def levels_by_axis(self, name: str, value: Setting) -> Iterable[tuple[int, int]]:
        """Of one parameter's value. A permutation has several axes."""
        scale = self.scales[name]
        levels = scale.levels_of(value) if isinstance(scale, Order) else [scale.level_of(value)]
        return enumerate(levels, self.axis_of[name])

    def check_name(self, name: str, field: str) -> None:
        """Raises `InvalidError` at the field if it is no parameter's."""
        if name not in self.scales:
            raise InvalidError.at(field, f"names {brief(name)}, which is no parameter")

    def configuration_of(self, settings: Settings) -> dict[str, Setting]:
        """Without the inactive parameters."""
        configuration = dict(zip(self.scales, settings, strict=True))
        for name in self.inactive_in(settings):
            del configuration[name]
        return configuration

    def inactive_in(self, settings: Settings) -> list[str]:
        return self.conditions.inactive(self.parent_levels(settings))

    def parent_levels(self, settings: Settings) -> dict[str, int]:
        parents = self.conditions.parents
        return {name: self._level_of(name, self.setting_of(settings, name)) for name in parents}

    def rested(self, settings: Settings) -> list[Any]:
        """The same configuration, with each inactive parameter at rest."""
        rested = list(settings)
        for name in self.inactive_in(settings):
            rested[self.place_of[name]] = self._resting[name]
        return rested

    def _level_of(self, parent: str, value: Setting) -> int:
        try:
            return self._finders[self.axis_of[parent]](value)
        except ValueError:
            return NO_LEVEL

    def setting_of(self, settings: Settings, name: str) -> Any:
        return settings[self.place_of[name]]

    def turn_of(self, settings: Settings, name: str) -> float | None:
        """Of a periodic parameter, the shortest way from its live value."""
        if name not in self.periodic or self.baseline is None or name in self.dormant:
            return None
        place = self.place_of[name]
        return turn(self.baseline[place], settings[place], self.periodic[name].period)

    def settings_of(
        self,
        configuration: Mapping[str, Setting],
        *,
        field: str = "parameters",
        tolerance: float = RELATIVE_TOLERANCE,
    ) -> Settings:
        """A locked parameter may be left out. The value of an inactive one is ignored.

        Raises `InvalidError` at the first fault. `tolerance` is that of continuous ranges.
        """
        for name in configuration:
            if name not in self.scales:
                raise InvalidError.at(f"{field}.{name}", "is not a parameter of this study")
        settings: dict[str, Setting] = {}
        levels: dict[str, int] = {}
        for name in self.parents_first:
            scale = self.scales[name]
            if name in self._resting and not self.conditions.is_active(name, levels):
                settings[name] = self._resting[name]
            elif name in configuration:
                try:
                    settings[name] = scale.checked(configuration[name], tolerance)
                except ValueError as error:
                    raise InvalidError.at(f"{field}.{name}", str(error)) from None
            elif scale.size > 1:
                why = ", and its `when` holds here" * (name in self.conditions)
                raise InvalidError.at(f"{field}.{name}", f"is missing{why}")
            else:
                settings[name] = self._locked[name]
            if name in self.conditions.parents:
                levels[name] = self._level_of(name, settings[name])
        return list(map(settings.__getitem__, self.scales))

    def checked_values(self, values: Mapping[str, Setting], field: str) -> dict[str, Setting]:
        """Of some parameters, each by itself. Raises `InvalidError` at the first fault."""
        checked, scales = {}, self.stated.scales
        for name, value in values.items():
            if name not in scales:
                raise InvalidError.at(f"{field}.{name}", "is not a parameter of this study")
            try:
                checked[name] = scales[name].checked(value)
            except ValueError as error:
                raise InvalidError.at(f"{field}.{name}", str(error)) from None
        return checked

    @cached_property
    def parents_first(self) -> list[str]:
        return [*(name for name in self.scales if name not in self._resting), *self._resting]

    def identity_of(self, settings: Settings, task: str | None) -> list[Any]:
        """What replicates share, whatever the parameters' ranges, types and order in the spec."""
        places, inactive = self._alphabetical, self.inactive_in(settings)
        if inactive:
            settings = list(settings)
            for name in inactive:
                settings[self.place_of[name]] = []
        by_name = map(settings.__getitem__, places)
        return [[int(v) if type(v) is float and v.is_integer() else v for v in by_name], task]

    @cached_property
    def _alphabetical(self) -> list[int]:
        return [self.place_of[name] for name in sorted(self.scales)]

    def settings_at(self, point: Sequence[int]) -> list[Any]:
        return self.rested(
            [
                scale.value_at(point[axis : axis + scale.items.size])
                if isinstance(scale, Order)
                else scale.value_at(point[axis])
                for scale, axis in zip(self.scales.values(), self.axis_of.values(), strict=True)
            ]
        )

    def task_at(self, point: Sequence[int]) -> str | None:
        return self.tasks[point[-1]] if self.tasks else None

    def levels_of(self, settings: Settings, task: str | None = None) -> Point:
        """In a study with tasks, it lies on the first unless one is named."""
        values = settings
        if self._has_orders:
            values = [*chain.from_iterable(v if type(v) is list else (v,) for v in settings)]
        levels = map(operator.call, self._finders, values)
        return (*levels, self.task_level(task) or 0) if self.tasks else tuple(levels)

    def levels_near(self, settings: Settings, task: str | None) -> tuple[Point, bool]:
        """And whether they are only near, as there is no level for some former value."""
        return self.levels_of(settings, task), False

    @cached_property
    def _finders(self) -> list[LevelFinder]:
        """For each axis of a parameter."""
        room, finders = REMEMBERED_LEVELS // len(self.axes), []
        for each in self.scales.values():
            scale, count = (each.items, each.items.size) if isinstance(each, Order) else (each, 1)
            finders += [scale.finder(room)] * count
        return finders

    def levels_like(self, configuration: Mapping[str, Setting]) -> list[int]:
        """Another space's configuration, read into this one: by name, at the nearest levels."""
        levels = [NO_LEVEL] * len(self.axes)
        for name in configuration.keys() & self.scales.keys():
            scale, axis, value = self.scales[name], self.axis_of[name], configuration[name]
            if isinstance(scale, Order):
                if order := scale.levels_like(value):
                    levels[axis : axis + len(order)] = order
            elif (level := scale.level_like(value)) is not None:
                levels[axis] = level
        parents = {name: levels[self.axis_of[name]] for name in self.conditions.parents}
        for name in self.conditions.inactive(parents):
            # Where a parent's value is not known, the others may still tell something.
            needs = self.conditions.needs_of(name).items()
            if any(NO_LEVEL != parents[parent] not in own for parent, own in needs):
                for axis, level in self._resting_levels(name):
                    levels[axis] = level
        return [*levels[:-1], 0] if self.tasks else levels

    def shares_a_parameter_with(self, other: "Space") -> bool:
        """One that `levels_like` can read."""
        both = self.scales.keys() & other.scales.keys()
        return any(_can_read(self.scales[name], other.scales[name]) for name in both)

    def task_level(self, task: str | None) -> int | None:
        """Raises `InvalidError` at a task that the study lacks."""
        if task is None:
            return None
        if task not in self.tasks:
            known = f"the tasks are {brief(self.tasks)}" if self.tasks else "it has none"
            raise InvalidError.at("task", f"{brief(task)} is not a task of this study; {known}")
        return self.tasks.index(task)


def _can_read(ours: Scale | Order, theirs: Scale | Order) -> bool:
    if isinstance(ours, Order) and isinstance(theirs, Order):
        return ours.levels_like(list(theirs.items.values)) is not None
    return isinstance(ours, Scale) and isinstance(theirs, Scale)


def _scale_of(parameter: Parameter, baseline: Mapping[str, Setting]) -> Scale | Order:
    scale = scale_of(parameter)
    if isinstance(scale, Order) or parameter.name not in baseline:
        return scale
    try:
        return scale.with_live(baseline[parameter.name])
    except ValueError as error:
        raise InvalidError.at(f"baseline.{parameter.name}", str(error)) from None


def _middle_of(scale: Scale | Order) -> Setting:
    if isinstance(scale, Order):
        return list(scale.items.values)
    return scale.value_at(scale.size // 2 if scale.ordered else 0)


def _axes_of(scale: Scale | Order) -> list[Axis]:
    if isinstance(scale, Order):
        return [Axis(scale.items.size, ordered=False)] * scale.items.size
    return [scale.axis]
