"""The one loop of every model-based algorithm: search, pick, condition on the picks, repeat."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from nextbest.optimize.acquisition.pool import Pool
from nextbest.optimize.contract import Prediction
from nextbest.optimize.guide import OBJECTIVE, Models
from nextbest.optimize.randomness import Purpose, stream
from nextbest.optimize.search.context import Context
from nextbest.optimize.spaces.tried import Tried

# Work is counted in tensor elements, not in seconds, so that answers don't depend on the machine.
WORK_PER_SEARCH = 2**26
WORK_PER_BATCH = 2**30
SMALLEST_SEARCH = 32
"""About how many points any search scores, however little work it is given."""

SMALL_BATCH = 4
"""Up to this size, each point has a search of its own."""
SHARED_SEARCHES = 3
MAX_PICKS = 16
"""Candidates go stale, so a very large batch gets further searches if it can afford them."""
POOLED_PER_PICK = 24


class Batch:
    """Chooses one request's points, and adds them to those tried."""

    def __init__(self, models: Models, tried: Tried, designed: list[Tensor]) -> None:
        """`designed` are the points that this same request takes from the design."""
        self._models, self._tried = models, tried
        self._scorer = models.scorer()
        guide, evidence = models.guide, models.evidence
        self._room_for_pending = limit = guide.surrogate(OBJECTIVE).pending_limit
        pending = guide.space.from_rows(evidence.history.points[evidence.pending[-limit:]])
        if len(pending) or designed:
            self._scorer.add_pending(torch.vstack([pending, *designed])[-limit:])

    def choose(self, drawn: range) -> Iterator[tuple[Tensor, Prediction]]:
        """A (d,) point for each number in `drawn`."""
        models, scorer, tried = self._models, self._scorer, self._tried
        problem, space, evidence = models.guide.problem, models.guide.space, models.evidence
        levels = evidence.history.points
        elite = space.from_rows(levels[models.elite(problem.options.best_k)])
        walked = space.from_rows(levels[evidence.searched[-1:]])
        current = walked[0] if len(walked) else elite[0]
        picks, work = self._plan(len(drawn))
        pool: Pool | None = None
        for nth, number in enumerate(drawn):
            rng = stream(problem.seed, Purpose.SUGGESTION, number)
            if pool is None or pool.is_spent:
                if pool is not None and nth <= self._room_for_pending:
                    scorer.add_pending(torch.stack(pool.picked))
                step = len(evidence.searched) + nth
                context = Context(scorer, tried, elite, current, step, work, rng, picks)
                pooled = max(POOLED_PER_PICK * (picks - 1), scorer.shortlist)
                size = min(pooled, max(picks, context.affordable(work, scorer.work_per_point)))
                candidates = models.guide.search(context)
                pool = Pool(scorer, candidates.best(size), picks, repeats=problem.noisy)
            current, mean, sd = pool.pick(rng)
            tried.add(current)
            yield current, models.scale.prediction(mean, sd)

    def _plan(self, count: int) -> tuple[int, int]:
        """How many of `count` points each search gives, and the work that it may take."""
        affordable = WORK_PER_BATCH // (SMALLEST_SEARCH * self._scorer.work_per_point)
        wanted = count if count <= SMALL_BATCH else max(SHARED_SEARCHES, count // MAX_PICKS)
        searches = max(1, min(wanted, affordable))
        return math.ceil(count / searches), min(WORK_PER_SEARCH, WORK_PER_BATCH // searches)
