"""The stretch of an axis that matters, where rules such as `max_step` leave little of it.

Lengthscales are shares of a range. Those of the whole axis would make every allowed level look
alike. Shapes: k ordered axes that rules limit.
"""

from dataclasses import replace

import numpy as np

from nextbest.optimize.arrays import Levels, Points
from nextbest.optimize.constraints import Wrapped
from nextbest.optimize.contract import History, Outcome, Problem


class Windows:
    """Each holds its axis's allowed levels, and those of all trials that a model learns from."""

    def __init__(self, problem: Problem) -> None:
        ends = {}
        for number, levels in problem.rules.levels.items():
            axis = problem.axes[number]
            if isinstance(levels, Wrapped):
                if axis.period:
                    ends[number] = levels.gap_stop, levels.gap_start - 1 + round(axis.period)
            elif axis.ordered and len(levels) > 1:
                ends[number] = levels[0], levels[-1]
        self._problem, self._axes = problem, list(ends)
        axes = [problem.axes[number] for number in ends]
        self._periods = np.array([round(axis.period or 0) for axis in axes], np.int64)
        # Half a circle is as wide across as all of it.
        spans = [axis.size - 1 for axis in axes]
        self._widest = np.where(self._periods, self._periods // 2, spans)
        self._least: Levels = np.array([*ends.values()], np.int64).reshape(-1, 2).T
        if problem.source is not None:
            self._least = self._holding(problem.source.points)
        self._latest = self._least[:, :0], problem

    def problem_for(self, history: History) -> Problem:
        """With windows on its axes. It is the same object for as long as they stay the same."""
        if not self._axes:
            return self._problem
        ends = self._holding(history.points[history.outcomes != Outcome.EXCLUDED])
        if not np.array_equal(ends, self._latest[0]):
            axes = list(self._problem.axes)
            for number, (low, high), widest in zip(
                self._axes, ends.T.tolist(), self._widest, strict=True
            ):
                if high - low < widest:
                    axes[number] = replace(axes[number], window=(low, high))
            self._latest = ends, replace(self._problem, axes=tuple(axes))
        return self._latest[1]

    def _holding(self, points: Points) -> Levels:
        """(2, k) A level under 0 is an unknown one."""
        levels = np.where((told := points[:, self._axes]) < 0, self._least[0], told)
        if self._periods.any():
            turns = (levels - self._least.mean(0)) / self._periods.clip(1)
            levels -= turns.round().astype(np.int64) * self._periods
        both = np.concatenate([self._least, levels])
        return np.stack([both.min(0), both.max(0)])
