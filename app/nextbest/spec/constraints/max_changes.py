"""`max_changes`: what a configuration's changes from the baseline cost, and what they may."""

from collections.abc import Iterator, Sequence

import numpy as np

from nextbest.optimize.constraints import RELATIVE_SLACK, ChangeBudget, plan_budget
from nextbest.spec.constraints.types import Constraint, MaxChanges, by_field
from nextbest.spec.fields import is_same
from nextbest.spec.space import Settings, Space


class ChangeBudgets:
    def __init__(self, space: Space, constraints: Sequence[Constraint]) -> None:
        """Raises `InvalidError` at a cost of something that is no parameter."""
        self._space = space
        self._by_field: dict[str, ChangeBudget] = {}
        stated = by_field(constraints, MaxChanges)
        for field, each in stated.items():
            if each.costs:
                for name in each.costs:
                    space.check_name(name, f"{field}.costs")
                costs = {space.axis_of[name]: cost for name, cost in each.costs.items()}
                self._by_field[field] = ChangeBudget(each.count, costs)
        if counts := [(each.count, field) for field, each in stated.items() if not each.costs]:
            count, field = min(counts)
            self._by_field[field] = ChangeBudget(count)
        # Becoming active is no change of its own.
        free = dict.fromkeys(map(space.axis_of.__getitem__, space.dormant), 0)
        self._has_costs = {field for field, each in self._by_field.items() if each.costs}
        for field, budget in self._by_field.items():
            self._by_field[field] = ChangeBudget(budget.most, {**budget.costs, **free})
        self.in_levels = tuple(self._by_field.values())
        firsts = list(space.axis_of.values())
        self._costs = [each.by_axis(len(space.axes))[firsts] for each in self.in_levels]

    def cost_of(self, name: str) -> float:
        """Of changing a parameter, as a plan counts it."""
        if name in self._space.dormant:
            return 0
        return plan_budget(self.in_levels).cost_of(self._space.axis_of[name])

    def unaffordable(self) -> Iterator[str]:
        """The parameters with a cost of their own that is more than its whole budget."""
        for each in self.in_levels:
            axes = (axis for axis, cost in each.costs.items() if cost > each.ceiling)
            yield from map(self._space.name_at.__getitem__, axes)

    def fault_of(self, settings: Settings) -> str | None:
        live = self._space.baseline
        if not self._by_field or live is None:
            return None
        changed = ~np.fromiter(map(is_same, settings, live), np.bool_, len(live))
        for (field, budget), costs in zip(self._by_field.items(), self._costs, strict=True):
            # The optimiser adds in another order, and its rounding must not count against it.
            if (total := costs @ changed) > budget.ceiling * (1 + RELATIVE_SLACK):
                allowed = f"allows {budget.most:.13g}"
                if field not in self._has_costs:
                    return f"changes {total:.0f} parameters, and `max_changes` {allowed}"
                return (
                    f"makes changes that cost {total:.13g}, and {field} (`max_changes`) {allowed}"
                )
        return None
