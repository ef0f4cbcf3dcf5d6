"""The one loop of every model-based algorithm: search, pick, condition on the picks, repeat."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Pool
from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.randomness import Purpose, stream
from nextbest.optimize.search.context import Context
from nextbest.optimize.spaces.tried import Tried

# Work is counted in tensor elements, not in seconds, so that answers don't depend on the machine.
WORK_PER_SEARCH = 2**26
WORK_PER_BATCH = 2**30
MIN_SCORED = 32
"""About how many points any search scores, however little work it is given."""

SMALL_BATCH = 4
"""Up to this size, each point has a search of its own."""
SHARED_SEARCHES = 3
MAX_PICKS = 16
"""Candidates go stale, so a very large batch gets further searches if it can afford them."""
POOLED_PER_PICK = 24


class Batch:
    """Chooses one request's points, and adds them to those tried."""

    def __init__(self, beliefs: Beliefs, tried: Tried, initial: list[Tensor]) -> None:
        """`initial` are the points that this same request has been given without the model."""
        self._beliefs, self._tried = beliefs, tried
        self._scorer = beliefs.scorer()
        evidence, limit = beliefs.evidence, self._scorer.pending_limit
        pending = evidence.points(evidence.pending[-limit:])
        self._pending = [*pending, *initial][-limit:]
        if self._pending:
            self._scorer.add_pending(torch.stack(self._pending))

    def choose(self, drawn: range) -> Iterator[Tensor]:
        """A (d,) point for each number in `drawn`."""
        beliefs, scorer, tried = self._beliefs, self._scorer, self._tried
        problem, evidence = beliefs.problem, beliefs.evidence
        elite = beliefs.elite(problem.options.best_k)
        latest = evidence.points(evidence.searched[-1:])
        current = latest[0] if len(latest) else elite[0]
        picks, work = self._share_out(len(drawn))
        pool: Pool | None = None
        for nth, number in enumerate(drawn):
            rng = stream(problem.seed, Purpose.SUGGESTION, number)
            if pool is None or pool.is_spent:
                if pool is not None and nth <= scorer.pending_limit:
                    pool.flush()
                scorer.renew(elite, rng)
                step = len(evidence.searched) + nth
                pending = tuple(self._pending)
                context = Context(scorer, tried, elite, current, step, work, rng, picks, pending)
                pooled = max(POOLED_PER_PICK * (picks - 1), scorer.shortlist)
                size = min(pooled, max(picks, context.affordable(work, scorer.work_per_point)))
                candidates = beliefs.search(context).best(size)
                rescored = context.affordable(work // picks, scorer.work_per_point)
                pool = scorer.pool(candidates, picks, problem.noisy, rescored)
            current = pool.pick(rng)
            tried.add(current)
            self._pending.append(current)
            yield current

    def _share_out(self, count: int) -> tuple[int, int]:
        """How many of `count` points each search gives, and the work that it may take."""
        work = WORK_PER_BATCH // self._scorer.models
        work_each = self._scorer.work_per_point + self._tried.region.work_per_repair
        affordable = work // (MIN_SCORED * work_each)
        shares = self._scorer.shares_searches and count > SMALL_BATCH
        wanted = max(SHARED_SEARCHES, count // MAX_PICKS) if shares else count
        searches = max(1, min(wanted, affordable))
        return math.ceil(count / searches), min(WORK_PER_SEARCH, work // searches)
