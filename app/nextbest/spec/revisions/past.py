"""What a spec's revision knows of the earlier ones, and how it reads their trials."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import BaseModel

from nextbest.spec.fields import Setting, is_quantity
from nextbest.spec.parameters.scales import Order
from nextbest.spec.parameters.types import Parameter
from nextbest.spec.space import Settings, Space

UNKNOWN: Any = ()
"""In place of a value. No scale has it, and it is stored as an empty list."""
REMEMBERED_VALUES = 2**17

EarlierValues = dict[str, list[tuple[int, Any]]]
"""For each parameter that a change has added or given a value: rising revisions, and what it was in
the trials before each that lack it."""


class Past(BaseModel):
    """It is stored with each revision, so that reading a trial never walks through them."""

    keys: list[int] = []
    """The `spec_key` of each earlier revision."""
    earlier_values: EarlierValues = {}
    strayed: list[str] = []
    """The parameters of which some trial has a value that the space lacks, or none."""
    wider: list[Parameter] = []
    """Some of those, with room for such values."""
    outdated_after: list[int] = []
    """The last trial before each change that said that the system had changed."""
    openings: list[tuple[str, Any]] = []
    """Parameters, each with a value that the latest changes have opened."""
    opened_after: int = 0
    """The last trial before the latest of those."""

    def earlier_value(self, name: str, revision: int) -> Setting:
        """For a trial of that revision."""
        known = (value for since, value in self.earlier_values.get(name, ()) if since > revision)
        value: Setting = next(known, UNKNOWN)
        return value


class Reading(NamedTuple):
    settings: Settings
    strays: dict[str, Setting]
    """Those of them that the space lacks."""
    supplied: list[str]
    """The active parameters that the trial has no value of its own for."""


class Reader:
    """Reads the configurations of earlier revisions into a space, by name."""

    def __init__(self, space: Space, past: Past) -> None:
        self._space, self._past = space, past
        self._remembered = lru_cache(REMEMBERED_VALUES, typed=True)(self._checked)

    def read(self, configuration: Mapping[str, Setting], revision: int) -> Reading:
        space, settings, strays, supplied = self._space, [], {}, []
        value: Any
        for name in space.scales:
            if name in configuration:
                value = configuration[name]
            else:
                value = self._past.earlier_value(name, revision)
                supplied.append(name)
            is_order = type(value) is list
            value, fits = self._checked(name, value) if is_order else self._remembered(name, value)
            settings.append(value)
            if not fits:
                strays[name] = value
        if inactive := set(space.inactive_in(settings)):
            settings = space.rested(settings)
            strays = {name: value for name, value in strays.items() if name not in inactive}
            supplied = [name for name in supplied if name not in inactive]
        return Reading(settings, strays, supplied)

    def _checked(self, name: str, value: Any) -> tuple[Setting, bool]:
        scale = self._space.scales[name]
        try:
            return scale.checked(value), True
        except ValueError:
            if isinstance(scale, Order):
                return value if isinstance(value, list) else UNKNOWN, False
            is_of_its_kind = is_quantity(value) if scale.numeric else not isinstance(value, list)
            return value if is_of_its_kind else UNKNOWN, False
