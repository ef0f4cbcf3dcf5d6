"""The one loop of every model-based algorithm: train, then search and condition point by point."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextbest.optimize.acquisition.functions import Goal
from nextbest.optimize.acquisition.scorer import Safety, Scored, Scorer
from nextbest.optimize.algorithms import Composition
from nextbest.optimize.contract import ModelState, Prediction, Problem
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.randomness import Purpose, stream
from nextbest.optimize.search.context import Context
from nextbest.optimize.spaces.grid import Grid
from nextbest.optimize.spaces.tried import Tried
from nextbest.optimize.surrogates.gp import GaussianProcess
from nextbest.optimize.surrogates.surrogate import Observations, Surrogate
from nextbest.optimize.surrogates.targets import Scale

OBJECTIVE, SUCCESS = "objective", "success"
"""The two surrogates, as they are named in the stored state."""

# Work is counted in tensor elements, not in seconds, so that answers don't depend on the machine.
WORK_PER_POINT = 2**26
WORK_PER_BATCH = 2**30
SMALLEST_SEARCH = 32
"""About how many points any search scores, however little work it is given."""

SUCCESS_NOISE = 0.5
"""Unlike results, failures are often down to chance. A few together mustn't close off a region."""

SAFE_SHARE = 0.7
"""A point is safe where its success rate is at least this much of the study's."""


class Guide:
    """A composition's parts, built for one problem and kept between requests."""

    def __init__(self, space: Grid, problem: Problem, composition: Composition) -> None:
        self.space = space
        self.problem = problem
        self.composition = composition
        self.search = composition.search(space, problem)
        self._surrogates: dict[str, Surrogate] = {}

    @property
    def nbytes(self) -> int:
        return sum(surrogate.nbytes for surrogate in self._surrogates.values())

    def surrogate(self, name: str) -> Surrogate:
        if name not in self._surrogates:
            kernel = self.composition.kernel(self.space, self.problem.edges)
            if name == SUCCESS:
                kernel.expect_noise(SUCCESS_NOISE)
            self._surrogates[name] = Surrogate(self.space, kernel)
        return self._surrogates[name]


class Batch:
    """The models as one request finds them, and the points that they choose."""

    def __init__(
        self, guide: Guide, evidence: Evidence, state: ModelState | None, designed: list[Tensor]
    ) -> None:
        """`designed` are the points that this same request takes from the design."""
        self._guide, self._evidence = guide, evidence
        space, options, history = guide.space, guide.problem.options, evidence.history

        # A warm start would keep a trace of a result that has been taken out.
        self._stored = state if state and state.get("excluded") == evidence.excluded_digest else {}
        self.state: ModelState = {"excluded": evidence.excluded_digest}
        self.fit_seconds = 0.0

        self._scale = Scale(history.values[evidence.results])
        self._process = self._train(OBJECTIVE, evidence.results, self._scale.targets)
        to_beat = self._scale.targets.max() + self._scale.distance(options.xi)
        goal = Goal(*space.tensor(np.array([to_beat, options.beta])))
        safety = self._train_safety() if len(evidence.failures) else None
        self._scorer = Scorer(guide.composition.acquisition, self._process, goal, safety)

        limit = guide.surrogate(OBJECTIVE).pending_limit
        pending = space.from_rows(history.points[evidence.pending[-limit:]])
        if len(pending) or designed:
            self._scorer.add_pending(torch.vstack([pending, *designed])[-limit:])
        self._room_for_pending = limit

    @torch.inference_mode()
    def choose(self, tried: Tried, drawn: range) -> Iterator[tuple[Tensor, Prediction]]:
        """A point for each number in `drawn`. The caller adds each to `tried`."""
        guide, evidence, scorer = self._guide, self._evidence, self._scorer
        problem, space, levels = guide.problem, guide.space, evidence.history.points
        elite = space.from_rows(levels[evidence.best_rows(problem.options.best_k)])
        walked = space.from_rows(levels[evidence.searched[-1:]])
        current = walked[0] if len(walked) else elite[0]
        work = min(WORK_PER_POINT, WORK_PER_BATCH // len(drawn))
        spare: Scored | None = None
        for nth, number in enumerate(drawn):
            rng = stream(problem.seed, Purpose.SUGGESTION, number)
            context = Context(
                scorer, tried, elite, current, len(evidence.searched) + nth, work, rng
            )
            candidates = (spare and spare.untried(tried)) or guide.search(context)
            current = scorer.choose(candidates, rng)
            yield current, self._predict(current)
            # A large batch on a huge model can't afford a search for every point.
            spare = candidates if work < SMALLEST_SEARCH * scorer.work_per_point else None
            if nth < min(len(drawn) - 1, self._room_for_pending):
                scorer.add_pending(current[None])

    def _train(
        self, name: str, rows: NDArray[np.int64], targets: NDArray[np.float64]
    ) -> GaussianProcess:
        seen = Observations(self._evidence.history.points, rows, targets)
        trained = self._guide.surrogate(name).train(seen, self._stored.get(name))
        self.state[name] = trained.state
        self.fit_seconds += trained.fit_seconds
        return trained.process

    def _train_safety(self) -> Safety:
        """Regresses on success as 1 and failure as 0. Failures at random come out as noise."""
        rows = np.union1d(self._evidence.results, self._evidence.failures)
        succeeded = np.isin(rows, self._evidence.results)
        rate, sd = succeeded.mean(), succeeded.std()
        process = self._train(SUCCESS, rows, (succeeded - rate) / sd)
        return Safety(process, self._guide.space.tensor(np.array((SAFE_SHARE - 1) * rate / sd)))

    def _predict(self, point: Tensor) -> Prediction:
        posterior = self._process.posterior(point[None])
        return self._scale.prediction(float(posterior.mean), float(posterior.variance.sqrt()))
