"""A study as it would be with only some of its tasks, the target first."""

from dataclasses import replace

import numpy as np

from nextbest.optimize.arrays import Points
from nextbest.optimize.contract import (
    History,
    Outcome,
    Parts,
    PartsForecast,
    Point,
    Problem,
    Recommendation,
    Request,
    Tasks,
)


class Subset:
    """Rows keep their places, so only the tasks' levels differ between the two."""

    def __init__(self, whole: Problem, members: tuple[int, ...]) -> None:
        assert whole.tasks is not None
        self._members, places = members, list(members)
        self._levels = np.full(len(whole.tasks.weights), -1)
        self._levels[places] = range(len(members))
        weights, features = (1.0, *[0.0] * len(members[1:])), whole.tasks.features
        features = None if features is None else features[places]
        tasks = Tasks("target", weights, features, tuple(whole.tasks.prices[places]))
        if source := whole.source:
            levels = np.append(self._levels, -1)[source.tasks.clip(max=len(self._levels))]
            source = replace(
                source, tasks=np.where(levels < 0, len(members) + source.tasks, levels)
            )
        self.problem = replace(
            whole,
            axes=(*whole.axes[:-1], replace(whole.axes[-1], size=len(members))),
            baseline=whole.baseline and (*whole.baseline[:-1], 0),
            tasks=tasks if members[1:] else None,
            source=source,
        )

    def request(self, whole: Request) -> Request:
        target, has_proxies = self._members[0], self.problem.tasks is not None
        bounds = (each for each in whole.bounds if each.task in (None, target))
        kept = int(np.isin(whole.history.points[:, -1], self._members).sum())
        return replace(
            whole,
            history=self._history(whole.history),
            # So the target alone gets the very trials that it would get in a study of its own.
            drawn=min(whole.drawn, kept),
            bounds=tuple(replace(each, task=0 if has_proxies else None) for each in bounds),
            task=int(self._levels[whole.task]) if has_proxies and whole.task is not None else None,
            guards=tuple(replace(g, limits=g.limits[:, self._members]) for g in whole.guards),
        )

    def point(self, whole: Point) -> Point:
        return *whole[:-1], int(self._levels[whole[-1]])

    def whole_point(self, point: Point) -> Point:
        return *point[:-1], self._members[point[-1]]

    def whole_recommendation(self, best: Recommendation) -> Recommendation:
        return replace(best, point=self.whole_point(best.point))

    def whole_parts(self, parts: tuple[PartsForecast, ...]) -> tuple[PartsForecast, ...]:
        return tuple(replace(each, task=self._members[each.task]) for each in parts)

    def _history(self, whole: History) -> History:
        """Another task's trial becomes one that was abandoned, at a point that is tried anyway."""
        levels = self._levels[whole.points[:, -1]]
        if not (is_kept := levels >= 0).any():
            return History(whole.points[:0], whole.outcomes[:0], whole.values[:0], is_kept[:0])
        points: Points = whole.points.copy()
        points[:, -1] = levels.clip(0)
        points[~is_kept] = points[is_kept.argmax()]
        if (parts := whole.parts) and not (has := is_kept[parts.rows]).all():
            parts = Parts(parts.rows[has], parts.nodes, parts.values[has]) if has.any() else None
        near = whole.approximate
        return replace(
            whole,
            points=points,
            approximate=None if near is None else np.where(is_kept, near, near[is_kept.argmax()]),
            outcomes=np.where(is_kept, whole.outcomes, Outcome.ABANDONED).astype(np.int8),
            searched=whole.searched & is_kept,
            parts=parts,
        )
