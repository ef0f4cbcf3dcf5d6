"""The branches that become active or inactive on the way from the baseline to a target.

That is no change of its own: it follows from the changes to their parents, its *switches*.
Shapes: k changes, m selections of them, d axes.
"""

from collections.abc import Iterable

import numpy as np

from nextbest.optimize.arrays import Flags, Points, Rows
from nextbest.optimize.contract import Point, Problem


def dormant_axes(problem: Problem) -> list[int]:
    """Those that are inactive in the baseline."""
    live = problem.baseline
    assert live is not None
    return [
        axis
        for branch in problem.branches
        if any(live[parent] not in levels for parent, levels in branch.needs.items())
        for axis in branch.rest
    ]


class Switches:
    def __init__(self, problem: Problem, target: Point, axes: Rows) -> None:
        """`axes` are the (k,) of the changes."""
        live, places = problem.baseline, {axis: place for place, axis in enumerate(axes.tolist())}
        assert live is not None
        self._of_axis: dict[int, list[int]] = {}
        """For each axis that is not active all the way."""
        self._woken: list[tuple[list[int], list[int], list[int]]] = []
        """Some changes, and the axes that leave their rest once all are made, with their levels."""
        self._passing: list[tuple[list[int], list[int]]] = []
        """Active at neither end, but once the first changes are made and none of the second."""
        for branch in problem.branches:
            unmet = (
                [axis for axis, levels in branch.needs.items() if end[axis] not in levels]
                for end in (live, target)
            )
            at_first, at_last = map(set, unmet)
            if not at_first and not at_last:
                continue
            on, off = ([places[a] for a in own if a in places] for own in (at_first, at_last))
            self._of_axis |= dict.fromkeys(branch.rest, on + off)
            if moved := [axis for axis in branch.rest if target[axis] != live[axis]]:
                self._woken.append((on, moved, [target[axis] for axis in moved]))
            elif at_first and at_last and not (at_first & at_last or at_last - places.keys()):
                self._passing.append((on, off))
        self.waking = np.unique([c for on, _, _ in self._woken for c in on]).astype(np.int64)
        """The changes that may move other axes than their own."""

    @property
    def passing(self) -> list[list[int]]:
        """Sets of changes in which some orders lead through a branch that the plan has no use for,
        and so no values."""
        return [on + off for on, off in self._passing]

    def of(self, axes: Iterable[int]) -> list[int]:
        """The changes that decide whether they are active."""
        return [change for axis in axes for change in self._of_axis.get(axis, ())]

    def wake(self, points: Points, selections: Flags) -> None:
        """Gives (m, d) points the target's levels in the branches that have become active."""
        for on, axes, levels in self._woken:
            points[np.flatnonzero(selections[:, on].all(1))[:, None], axes] = levels

    def stray(self, selections: Flags) -> Flags:
        """(m,) whether a branch is active that is so at neither end."""
        strays = np.zeros(len(selections), np.bool_)
        for on, off in self._passing:
            strays |= selections[:, on].all(1) & ~selections[:, off].any(1)
        return strays
