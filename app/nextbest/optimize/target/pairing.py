"""One request's points: those that make pairs, around those that the optimiser finds."""

from collections.abc import Iterable

import numpy as np

from nextbest.optimize.contract import Point, Problem, Request, Suggestion
from nextbest.optimize.space.region import Region
from nextbest.optimize.target.proxies import Gap, Proxies


class Pairing:
    """A *twin* is a setting of the target's, on a proxy."""

    def __init__(
        self, problem: Problem, request: Request, proxies: Proxies, region: Region
    ) -> None:
        self._problem, self._request, self._proxies = problem, request, proxies
        self._points, self._region, self._target = request.history.points, region, proxies.target
        self._gap = Gap(proxies.tasks, proxies.target, proxies.prices)
        asked, wanted = request.task, proxies.wanted()
        self._wanted = {task: count for task, count in wanted.items() if asked in (None, task)}
        self._tried = {row.tobytes() for row in self._points[proxies.is_placed]}
        self._spare = 0
        """Places that are kept for the twins of what the optimiser finds."""
        self.suggestions: list[Suggestion] = []

    def begin(self) -> None:
        """Adds the pairs that can be made now."""
        for task in self._wanted:
            rows = self._proxies.unpaired(task)
            # The optimiser does not see them, so several would put the target's next trial off.
            for row in rows[-1:] if task in self._proxies.in_use() else rows:
                self._add_twin(self._at(row, task))
        baseline = self._problem.baseline
        may_reuse = baseline is None or self._is_tried((*baseline[:-1], self._target))
        if may_reuse and self._request.task in (None, self._target):
            for row in self._proxies.for_the_target():
                self._add_known(self._at(row, self._target))
        # A proxy that is ahead of the target may have been run on what is found.
        is_ahead = any(map(self._proxies.is_ahead, self._wanted))
        if self._request.task is None and not (is_ahead or self._proxies.in_use(self._request)):
            self._spare = self._twins_among(self.room)

    @property
    def room(self) -> int:
        return self._request.count - len(self.suggestions)

    @property
    def to_be_found(self) -> int:
        """The optimiser may find the points that have been added, too."""
        return self._request.count - self._spare

    def add(self, found: Iterable[Suggestion]) -> bool:
        """Says whether there was room for all."""
        added = {each.point for each in self.suggestions}
        for each in found:
            # Where no parameter can vary, the optimiser does not look at what has been tried.
            if each.point in added or (self._is_tried(each.point) and not self._problem.noisy):
                continue
            if self.room == self._spare:
                return False
            self._add(each)
            for task in self._wanted:
                if self._spare and self._wanted[task]:
                    self._add(self._twin((*each.point[:-1], task)))
                    self._spare, self._wanted[task] = self._spare - 1, self._wanted[task] - 1
        return True

    def _twins_among(self, count: int) -> int:
        """Of so many trials, if each of the target's is followed by its twins."""
        twins, wanted = 0, np.array([*self._wanted.values()], np.int64)
        for nth in range(wanted.max(initial=0)):
            twins += min(int((wanted > nth).sum()), max(0, count - twins - nth - 1))
        return twins

    def _add_twin(self, point: Point) -> None:
        task = point[-1]
        if self._wanted[task] and (self._request.task == task or self._gap.room(task)):
            self._wanted[task] -= self._add_known(point)

    def _add_known(self, point: Point) -> bool:
        """A setting that has been run on another task need not keep the rules."""
        levels = self._region.space.from_rows(np.array([point]))
        if not self.room or self._is_tried(point) or not self._region.allows(levels):
            return False
        self._add(self._twin(point))
        return True

    def _twin(self, point: Point) -> Suggestion:
        is_live = self._problem.baseline is not None and point[:-1] == self._problem.baseline[:-1]
        return Suggestion(point, "baseline" if is_live else "initial")

    def _add(self, suggestion: Suggestion) -> None:
        self.suggestions.append(suggestion)
        self._tried.add(self._key(suggestion.point))
        self._gap.add(suggestion.point[-1])

    def _at(self, row: int, task: int) -> Point:
        return *self._points[row, :-1].tolist(), task

    def _is_tried(self, point: Point) -> bool:
        return self._key(point) in self._tried

    def _key(self, point: Point) -> bytes:
        return np.array(point, self._points.dtype).tobytes()
