"""`when`: which parameters a row has to give a value, as they are active in it."""

import math
from collections.abc import Callable, Mapping
from graphlib import TopologicalSorter
from typing import Any

from ..._values import JSON, identity, is_number
from .domains import RELATIVE_TOLERANCE


class Conditions:
    """Those of a study's parameters."""

    def __init__(self, spec: JSON) -> None:
        self._parameters = {each["name"]: each for each in spec["parameters"]}
        self.whens: dict[str, JSON] = {
            name: each["when"] for name, each in self._parameters.items() if each.get("when")
        }
        self._parents_first = [name for name in self._parameters if name not in self.whens]
        self._parents_first += filter(self.whens.get, TopologicalSorter(self.whens).static_order())

    def configuration(self, read: Callable[[str], Any]) -> JSON:
        """`read` is asked for the active parameters alone, so what stands for others is ignored."""
        values: JSON = {}
        for name in self._parents_first:
            if name not in self.whens or self._is_active(name, values):
                values[name] = read(name)
        return {n: values[n] for n in self._parameters if n in values} if self.whens else values

    def _is_active(self, name: str, values: Mapping[str, Any]) -> bool:
        return all(
            parent in values and any(self._is_same(parent, values[parent], each) for each in own)
            for parent, own in self.whens[name].items()
        )

    def _is_same(self, parent: str, value: Any, wanted: Any) -> bool:
        """A `when` is kept as it was written: perhaps with a rounding error, or -10 for 350."""
        if not (is_number(value) and is_number(wanted)):
            return identity(value) == identity(wanted)
        if period := self._parameters[parent].get("period"):
            wanted += period * round((value - wanted) / period)
        if value in (listed := self._parameters[parent].get("values", ())) and wanted in listed:
            return bool(value == wanted)
        is_whole = float(value).is_integer() and float(wanted).is_integer()
        return math.isclose(value, wanted, rel_tol=0 if is_whole else RELATIVE_TOLERANCE)
