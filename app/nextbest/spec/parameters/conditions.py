"""`when`: which parameters are active in a configuration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from nextbest import limits
from nextbest.errors import brief
from nextbest.spec.fields import Value, listed
from nextbest.spec.parameters.scales import Order, Scale

When = Mapping[str, Sequence[Value]]
Needs = dict[str, frozenset[int]]
"""The levels that some parameters must have."""


@dataclass
class Condition:
    needs: Needs
    """Of its parents, of theirs, and so on. So a parent need not be asked whether it is active."""
    names: list[str] = field(default_factory=list)
    """The parameters that it holds for."""


class Conditions:
    def __init__(self, whens: Mapping[str, When], scales: Mapping[str, Scale | Order]) -> None:
        """Raises `ValueError` at a `when` that does not fit the parameters."""
        self._whens, self._scales = whens, scales
        self._needs: dict[str, Needs] = {}
        distinct: dict[frozenset[Any], Condition] = {}
        self._values_left = limits.CONDITION_VALUES
        self.order = [name for name in self._parents_first() if name in whens]
        """The parameters that have a `when`, each after its parents."""
        for name in self.order:
            needs = self._merged_needs(name)
            condition = distinct.setdefault(frozenset(needs.items()), Condition(needs))
            if not condition.names:
                self._count(needs)
            condition.names.append(name)
            self._needs[name] = condition.needs
        self.all = list(distinct.values())
        self.parents = {parent for each in self.all for parent in each.needs}

    def __contains__(self, name: str) -> bool:
        """Whether a parameter has a `when`."""
        return name in self._whens

    def is_active(self, name: str, levels: Mapping[str, int]) -> bool:
        """Given those of the `parents`."""
        return all(levels[parent] in own for parent, own in self.needs_of(name).items())

    def needs_of(self, name: str) -> Needs:
        return self._needs.get(name, {})

    def inactive(self, levels: Mapping[str, int]) -> list[str]:
        unmet = (each for each in self.all if not self.is_active(each.names[0], levels))
        return [name for each in unmet for name in each.names]

    def _parents_first(self) -> list[str]:
        try:
            return list(TopologicalSorter(self._whens).static_order())
        except CycleError as error:
            names = listed(error.args[1][1:], brief)
            raise ValueError(f"`when` goes in a cycle, through {names}") from None

    def _merged_needs(self, name: str) -> Needs:
        needs: Needs = {}
        for parent, values in self._whens[name].items():
            own = {parent: self._levels_of(name, parent, values)}
            for each, levels in (self._needs.get(parent, {}) | own).items():
                needs[each] = needs[each] & levels if each in needs else levels
                if not needs[each]:
                    raise ValueError(
                        f"{brief(name)} can never be active: its `when` and those of the "
                        f"parameters in it agree on no value of {brief(each)}"
                    )
            if len(needs) > limits.CONDITION_PARAMETERS:
                raise ValueError(
                    f"the limit is {limits.CONDITION_PARAMETERS} parameters that one depends on, "
                    f"directly or not, and {brief(name)} has more"
                )
        return needs

    def _levels_of(self, name: str, parent: str, values: Sequence[Value]) -> frozenset[int]:
        scale, names = (
            self._scales.get(parent),
            f"the `when` of {brief(name)} names {brief(parent)}",
        )
        if scale is None:
            raise ValueError(f"{names}, which is no parameter")
        if isinstance(scale, Order):
            raise ValueError(f"{names}, a permutation; that is not supported")
        if scale.continuous_span:
            raise ValueError(f"{names}, which is continuous; give that a `step`")
        try:
            return frozenset(map(scale.level_of, values))
        except ValueError as error:
            raise ValueError(f"{names}, and {error}") from None

    def _count(self, needs: Needs) -> None:
        self._values_left -= sum(map(len, needs.values()))
        if self._values_left < 0:
            raise ValueError(
                f"the limit is {limits.CONDITION_VALUES:,} values in all different conditions, "
                "counting those that they inherit"
            )
