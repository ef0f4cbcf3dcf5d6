"""A history, sorted into what each model learns from."""

import hashlib
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nextbest.optimize.contract import History, Outcome
from nextbest.optimize.surrogates.targets import find_penalties

Rows = NDArray[np.int64]


class Evidence:
    """Rows of the history, oldest first. A result that is a huge penalty counts as a failure."""

    def __init__(self, history: History) -> None:
        self.history = history
        complete = self._having(Outcome.COMPLETE)
        penalised = find_penalties(history.values[complete])
        self.results = complete[~penalised]
        self.failures = np.union1d(self._having(Outcome.FAILED), complete[penalised])
        self.pending = self._having(Outcome.PENDING)
        self.searched = np.flatnonzero(history.searched)

    @property
    def live_trials(self) -> int:
        """The trials that have told us something, or will."""
        return len(self.results) + len(self.failures) + len(self.pending)

    @cached_property
    def excluded_digest(self) -> str:
        """Changes whenever a row is excluded or restored."""
        rows = self._having(Outcome.EXCLUDED).astype("<i8")
        return hashlib.blake2b(rows.tobytes(), digest_size=8).hexdigest()

    @property
    def errors(self) -> NDArray[np.float64]:
        """The standard error of each of `results`, or NaN."""
        told = self.history.errors
        return np.full(len(self.results), np.nan) if told is None else told[self.results]

    def best_rows(self, count: int) -> Rows:
        """The results of up to `count` different points, best first."""
        return self.best_of(self.results, self.history.values[self.results], count)

    def best_of(self, among: Rows, values: NDArray[np.float64], count: int) -> Rows:
        """The rows of up to `count` different points, by falling value."""
        rows: dict[bytes, int] = {}
        for row in among[np.argsort(-values, kind="stable")]:
            rows.setdefault(self.history.points[row].tobytes(), row)
            if len(rows) >= count:
                break
        return np.array(list(rows.values()))

    def replicates(self) -> tuple[Rows, NDArray[np.float64]]:
        """The first result's row of each different point, in order, and the point's mean result."""
        firsts: dict[bytes, int] = {}
        points = self.history.points
        leaders = [firsts.setdefault(points[row].tobytes(), row) for row in self.results]
        rows, groups, counts = np.unique(leaders, return_inverse=True, return_counts=True)
        # Divided before they are added, so that the sums can't overflow.
        shares = self.history.values[self.results] / counts[groups]
        return rows, np.bincount(groups, shares).astype(np.float64)

    def _having(self, outcome: Outcome) -> Rows:
        return np.flatnonzero(self.history.outcomes == outcome)
