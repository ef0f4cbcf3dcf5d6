"""The Cholesky factors of one metric's parts, kept from one ask to the next.

They don't depend on the results, so between two fits a trial only adds a row to each.
"""

from collections.abc import Iterator

from torch import Tensor

from nextbest.optimize.models.additive.local import LocalGPs, LocalParameters, Solution, in_chunks
from nextbest.optimize.models.additive.parts_data import PartsData
from nextbest.optimize.models.kernels.base import is_same

MAX_ENTRIES = 2**24
"""Of all a study's metrics together. Factors that would take more are not kept."""
SPARE_ROWS = 8


Solved = Iterator[tuple[LocalGPs, Solution]]


def solved_anew(sample: PartsData, fitted: LocalParameters, parts: Tensor | None) -> Solved:
    return ((each, each.solution) for each in in_chunks(sample, fitted, parts))


class Factors:
    def __init__(self, sharers: int) -> None:
        """So many metrics share the memory."""
        self._room = MAX_ENTRIES // sharers
        self._upper: Tensor | None = None
        """(P, N, N) for the trials of `_held`, and perhaps a few more to come. Transposed, they lie
        in memory as new factors do, and so round the same way."""
        self._held: tuple[list[Tensor], PartsData] | None = None

    @property
    def nbytes(self) -> int:
        if self._upper is None or self._held is None:
            return 0
        return self._upper.nbytes + self._held[1].features.nbytes

    def solved(self, sample: PartsData, fitted: LocalParameters, parts: Tensor | None) -> Solved:
        """Like `solved_anew`, but only the rows from the first trial that differs are computed."""
        parts = sample.told if parts is None else parts
        premises = [parts, *vars(fitted).values()]
        known, (count, trials) = self._known(premises, sample), sample.targets.shape
        self._held = None  # Until the last chunk has its rows.
        if count * trials**2 > self._room:
            self._upper = None
            yield from solved_anew(sample, fitted, parts)
            return
        kept = self._with_room(count, trials, known, sample.targets)[:, :trials, :trials]
        for each in in_chunks(sample, fitted, parts):
            solution = each.completed(kept[each.parts].mT, known) if known else each.solution
            kept[each.parts, :, known:] = solution.lower.mT[..., known:]
            yield each, solution
        self._held = premises, sample

    def _known(self, premises: list[Tensor], sample: PartsData) -> int:
        """How many of the first trials have their rows."""
        if self._held is None or not all(map(is_same, self._held[0], premises)):
            return 0
        held, count = self._held[1], min(len(self._held[1].tasks), len(sample.tasks))
        same = held.tasks[:count] == sample.tasks[:count]
        for name in ("features", "present", "studies"):
            before, now = (getattr(each, name)[..., :count] for each in (held, sample))
            same &= (before == now).flatten(0, -2).all(0)
        return int(same.cumprod(0).sum())

    def _with_room(self, count: int, trials: int, known: int, like: Tensor) -> Tensor:
        old = self._upper
        if old is not None and len(old) == count and old.shape[1] >= trials:
            return old
        self._upper = like.new_zeros(count, trials + SPARE_ROWS, trials + SPARE_ROWS)
        if old is not None and known:
            self._upper[:, :known, :known] = old[:, :known, :known]
        return self._upper
