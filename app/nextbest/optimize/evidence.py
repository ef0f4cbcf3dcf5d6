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

    def best_rows(self, count: int) -> Rows:
        """The results of up to `count` different points, best first."""
        rows: dict[bytes, int] = {}
        values = self.history.values[self.results]
        for row in self.results[np.argsort(-values, kind="stable")]:
            rows.setdefault(self.history.points[row].tobytes(), row)
            if len(rows) >= count:
                break
        return np.array(list(rows.values()))

    def _having(self, outcome: Outcome) -> Rows:
        return np.flatnonzero(self.history.outcomes == outcome)
