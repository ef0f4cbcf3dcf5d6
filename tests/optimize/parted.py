"""An objective with parts whose optimum is known, and a study that tells them."""

from dataclasses import replace

import numpy as np

from nextbest.optimize.contract import Guard, Options, Outcome, Parts, Problem, Source
from tests.optimize.ruled import RuledStudy
from tests.optimize.study import edges, ordinals


class Ring:
    """A part falls as its own axis, and the next one, leave their best levels. The top is 0.

    Each axis also hands some of the previous part over to its own, which changes no sum.
    """

    def __init__(self, axes, seed=0):
        self.axes = ordinals(axes) if isinstance(axes, int) else axes
        rng, count = np.random.default_rng(seed), len(self.axes)
        self._sizes = np.array([axis.size for axis in self.axes])
        self._ordered = np.array([axis.ordered for axis in self.axes])
        self.optimum = rng.integers(self._sizes)
        self._weights = rng.uniform(0.5, 2, count)
        self.graph = edges(*((axis, (axis + 1) % count, 1.0) for axis in range(count)))
        points = rng.integers(self._sizes, size=(200, count))
        self._random_mean = np.mean([self.parts(point).sum() for point in points])

    def parts(self, point):
        offsets = (np.array(point) - self.optimum) / np.maximum(self._sizes - 1, 1)
        offsets = np.where(self._ordered, offsets, 0.5 * (offsets != 0))
        own = -self._weights * (offsets + 0.4 * np.roll(offsets, -1)) ** 2
        return own + 0.5 * (offsets - np.roll(offsets, -1))

    def regret(self, point):
        return self.parts(point).sum() / self._random_mean

    def study(self, options=None, columns=1, bounds=(), **fields):
        graph = fields.pop("graph", self.graph)
        problem = Problem(self.axes, graph, Options(**options or {}), 0, **fields)
        return PartedStudy(self, problem, columns, bounds)


class PartedStudy(RuledStudy):
    def __init__(self, ring, problem, columns, bounds):
        super().__init__(problem, columns, bounds)
        self.ring, self.parts, self.guard = ring, {}, None

    def guard_as_first(self, tasks, slack):
        """No part may fall by more than `slack` from the first result on its task."""
        width = len(self.ring.axes)
        floors = np.array([self.parts[row][0, :width] - slack for row in range(tasks)])
        self.guard = Guard(0, np.arange(width), np.array([floors, np.full_like(floors, np.inf)]))

    def request(self, count=1, task=None):
        request, rows = super().request(count, task), sorted(self.parts)
        told = np.full((len(rows), len(self.problem.axes), request.history.values.shape[1]), np.nan)
        for own, row in zip(told, rows, strict=True):
            columns = np.atleast_2d(self.parts[row])
            own[:, : len(columns)] = columns.T
        parts = Parts(np.array(rows), np.arange(told.shape[1]), told) if rows else None
        history = replace(request.history, parts=parts)
        if self.guard is None:
            return replace(request, history=history)
        tasks = history.points[rows, -1] * bool(self.problem.tasks)
        broken = np.zeros(len(history.points), np.int64)
        broken[rows] = (told[:, self.guard.nodes, 0] < self.guard.limits[0, tasks]).sum(1)
        history = replace(history, broken_guards=broken)
        return replace(request, history=history, guards=(self.guard,))

    def play(self, trials, tell=lambda point, parts: (parts.sum(), parts), batch=4):
        """`tell` gives the values, or None for a failure, and the parts or None."""
        for _ in range(trials // batch):
            answer = self.ask(batch)
            assert answer.fallback_cause is None, answer.fallback_cause
            for row in range(len(self.points) - batch, len(self.points)):
                values, parts = tell(self.points[row], self.ring.parts(self.points[row]))
                self.outcomes[row] = Outcome.FAILED if values is None else Outcome.COMPLETE
                self.values[row] = np.nan if values is None else values
                if parts is not None:
                    self.parts[row] = parts
        return self

    def add_random(self, count, with_parts=True):
        rng = np.random.default_rng(len(self.points))
        sizes = [axis.size for axis in self.problem.axes]
        for point in rng.integers(sizes, size=(count, len(sizes))):
            if with_parts:
                self.parts[len(self.points)] = self.ring.parts(point)
            self.add(point, self.ring.parts(point).sum())
        return self

    def as_source(self):
        history = self.request().history
        return Source(
            history.points, history.values, np.zeros(len(history.points), int), history.parts
        )

    @property
    def uses_parts(self):
        return bool(self.state.get("parts 0", {}).get("fitted"))

    @property
    def regret(self):
        return min(map(self.ring.regret, self.points))
