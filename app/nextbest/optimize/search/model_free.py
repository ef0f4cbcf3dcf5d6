"""Points chosen without a model: the design, random search, and the move when a model fails."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.scorer import rank
from nextbest.optimize.contract import Point, Problem
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.randomness import Purpose, stream
from nextbest.optimize.search.designs import Design
from nextbest.optimize.search.local import untried_near
from nextbest.optimize.spaces.tried import NothingLeftError, Tried

SAMPLE = 32
AVOIDED_LEVELS = 2**16


class ModelFree:
    """Each method gives a (d,) point for each number in `drawn`, and adds it to those tried.

    Even a noisy problem gets untried points from these, for as long as it has any.
    """

    def __init__(self, problem: Problem, evidence: Evidence, tried: Tried) -> None:
        self._space = tried.region.space
        self._problem = problem
        self._evidence = evidence
        self._all_tried = tried
        self._repeating: Tried | None = None

    @property
    def _tried(self) -> Tried:
        tried = self._all_tried
        if self._repeating is None and self._problem.noisy and tried.fills_space:
            self._repeating = tried.forgotten()
        return self._repeating or tried

    def design(self, design: Design, drawn: range) -> Iterator[Tensor]:
        """The design's points. One that is tried gives way to a point far from the others.

        So do all of them, once the planned design is through and has nothing but failures.
        """
        if not drawn:
            return
        space, evidence = self._space, self._evidence
        planned = self._problem.options.initial_trials
        all_failed = not len(evidence.results) and len(evidence.failures) >= max(1, planned)
        shares = design(space.dimension, planned, self._problem.seed, drawn.start)
        most_avoided = AVOIDED_LEVELS // space.width
        known = space.from_rows(evidence.history.points[-most_avoided:])
        for number in drawn:
            point = self._tried.region.from_unit_cube(next(shares), self._stream(number), known)
            if all_failed or self._tried.contains(point[None]):
                sample = self._sample(self._stream(number))
                point = sample[rank(space.distance(sample, known).amin(1))[0] if len(known) else 0]
            known = torch.cat([known, point[None]])[-most_avoided:]
            yield self._take(point)

    def unless_tried(self, point: Point) -> Iterator[Tensor]:
        points = self._space.from_rows(np.array([point]))
        if not self._all_tried.contains(points):
            yield self._take(points[0])

    def uniform(self, drawn: range) -> Iterator[Tensor]:
        for rng in map(self._stream, drawn):
            yield self._take(self._sample(rng)[0])

    def near_best(self, drawn: range) -> Iterator[Tensor]:
        """Random untried points, as near the best result as there are any."""
        best = self._evidence.points(self._evidence.best_rows(1))[0]
        for rng in map(self._stream, drawn):
            near = self._find(
                partial(untried_near, self._space, centre=best, radius=1, limit=4 * SAMPLE, rng=rng)
            )
            yield self._take(near[int(rng.integers(len(near)))])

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
        return point
