"""Points chosen without a model: the design, random search, and the move when a model fails."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.base import rank
from nextbest.optimize.arrays import Values
from nextbest.optimize.budget import within
from nextbest.optimize.data import TrainingData
from nextbest.optimize.space.designs import Design, Purpose, stream
from nextbest.optimize.space.tried import NothingLeftError, Tried
from nextbest.optimize.strategy import DESIGNS, pick
from nextbest.optimize.target.proxies import MAX_GAP

SAMPLE = 32
PARENT_SAMPLE = 256
AVOIDED_LEVELS = 2**16


class ModelFree:
    """Each method gives a (d,) point for each number in `drawn`, and adds it to those tried.

    Even a noisy problem gets untried points from these, for as long as it has any.
    """

    def __init__(self, data: TrainingData, tried: Tried) -> None:
        self._data, self._problem, self._space = data, data.problem, data.space
        self._all_tried = tried
        live = np.concatenate([data.results, data.failures, data.pending])
        self._task_counts = np.bincount(data.row_tasks[live], minlength=data.tasks.count)
        self._repeating: Tried | None = None

    @property
    def _tried(self) -> Tried:
        tried = self._all_tried
        if self._repeating is None and self._problem.noisy and tried.fills_space:
            self._repeating = tried.forgotten()
        return self._repeating or tried

    def design(self, drawn: range) -> Iterator[Tensor]:
        """The design's points. One that is tried gives way to a point far from the others.

        So do all of them, once the planned design is through and has nothing but failures.
        """
        if not drawn:
            return
        space, data = self._space, self._data
        planned = self._problem.options.initial_trials
        all_failed = not len(data.results) and len(data.failures) >= max(1, planned)
        design: Design = pick(DESIGNS, self._problem.options.initial_design, self._problem)
        shares = design(space.dimension, planned, self._problem.seed, drawn.start)
        most_avoided = AVOIDED_LEVELS // space.width
        known = space.from_rows(data.history.points[-most_avoided:])
        for number in drawn:
            own = next(shares)
            point = self._tried.region.from_unit_cube(own, self._stream(number), known)
            if space.conditions:
                point = self._in_a_rarest_branch(point, own, known, self._stream(number))
            point = self._on_a_rarest_task(point)
            if all_failed or self._tried.contains(point[None]):
                sample = self._sample(self._stream(number))
                point = sample[rank(space.distance(sample, known).amin(1))[0] if len(known) else 0]
            known = torch.cat([known, point[None]])[-most_avoided:]
            yield self._take(point)

    def baseline(self) -> Iterator[Tensor]:
        """On each task where it has not been tried, unless one is asked for."""
        tasks, baseline, asked = self._data.tasks, self._problem.baseline, self._tried.region.task
        if baseline is None:
            return
        for task in range(tasks.count) if asked is None else [asked]:
            points = self._space.from_rows(tasks.rows_on(np.array([baseline]), task))
            if not self._all_tried.contains(points):
                yield self._take(points[0])

    def uniform(self, drawn: range) -> Iterator[Tensor]:
        for rng in map(self._stream, drawn):
            yield self._take(self._sample(rng)[0])

    def near_best(self, drawn: range) -> Iterator[Tensor]:
        """Random untried points, as near the best result as there are any."""
        from nextbest.optimize.search.genetic import untried_near

        best = self._data.points(self._data.best_rows(1))[0]
        for rng in map(self._stream, drawn):
            near = self._find(
                partial(untried_near, self._space, centre=best, radius=1, limit=4 * SAMPLE, rng=rng)
            )
            yield self._take(near[int(rng.integers(len(near)))])

    def _in_a_rarest_branch(
        self, point: Tensor, shares: Values, known: Tensor, rng: np.random.Generator
    ) -> Tensor:
        """The design's point, with other parents if those lead where fewer trials have been."""
        space, region, conditions = self._space, self._tried.region, self._space.conditions
        count = within(AVOIDED_LEVELS // space.dimension, 2, PARENT_SAMPLE)
        is_parent = space.tensor(conditions.is_parent)
        others = torch.where(is_parent, region.sample(count, rng), space.from_unit_cube(shares))
        points = torch.cat([point[None], region.repair(others, rng)])
        novelty = conditions.novelty(points.cpu().numpy(), known.cpu().numpy())
        scores = space.tensor(novelty).masked_fill(self._tried.contains(points), -torch.inf)
        return points[rank(scores)[0]]

    def _on_a_rarest_task(self, point: Tensor) -> Tensor:
        """The design's own task, unless another has had fewer trials or this one is asked for.
        With a target, they count by their cost."""
        tasks, counts = self._data.tasks, self._task_counts
        if tasks.target is not None:
            # The target wins a tie, so that it comes first.
            is_proxy = np.arange(tasks.count) != tasks.target
            counts = (counts + is_proxy / 2) * tasks.prices.clip(1 / MAX_GAP)
        setting, task = tasks.split(point)
        if self._tried.region.task is not None or counts[int(task)] == counts.min():
            return point
        return tasks.join(setting, int(counts.argmin()))

    def _sample(self, rng: np.random.Generator) -> Tensor:
        return self._find(lambda tried: tried.sample_untried(SAMPLE, rng))

    def _find(self, search: Callable[[Tried], Tensor]) -> Tensor:
        """Only a search can tell that a region is used up. A noisy problem then repeats."""
        try:
            return search(self._tried)
        except NothingLeftError:
            if not self._problem.noisy or self._repeating:
                raise
        self._repeating = self._all_tried.forgotten()
        return search(self._repeating)

    def _stream(self, number: int) -> np.random.Generator:
        return stream(self._problem.seed, Purpose.SUGGESTION, number)

    def _take(self, point: Tensor) -> Tensor:
        self._all_tried.add(point)
        self._task_counts[int(self._data.tasks.of(point))] += 1
        return point
