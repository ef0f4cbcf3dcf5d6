"""How a study's metrics, and their parts, follow from the columns of a table of KPIs."""

import math
import statistics
from collections.abc import Sequence

from .._errors import CannotEvaluateError
from .._replies import limited_metrics
from .._values import JSON
from .._wording import listed, quoted
from ._kpis import Kpis


class KpiMetrics:
    """`spec` is as in `Study.raw`. A column is added up, unless it is one of `means`."""

    def __init__(self, spec: JSON, sums: Sequence[str] = (), means: Sequence[str] = ()) -> None:
        self._constraints = spec.get("constraints") or ()
        limited = limited_metrics(self._constraints, in_parts=False)
        self.required = list(dict.fromkeys([*spec["objectives"], *limited]))
        self.guarded = list(dict.fromkeys(limited_metrics(self._constraints, in_parts=True)))
        self.objective = self.required[0]
        self.all = list(dict.fromkeys([*self.required, *self.guarded]))
        self._means, self._settled = means, [*sums, *means]
        if unknown := [name for name in self._settled if name not in self.all]:
            raise ValueError(f"The study has no metric {quoted(unknown)}, only {quoted(self.all)}.")
        if both := [name for name in sums if name in means]:
            raise ValueError(f"{quoted(both)} cannot be both a --sum and a --mean.")
        #: A metric that only has a guard needs no total, and gets one only if the user says which.
        self.totals = [name for name in self.all if name in (*self.required, *self._settled)]

    def total(self, metric: str, kpis: Kpis) -> float:
        """Raises `CannotEvaluateError` where the user has to say how the column is meant."""
        if kpis.absent:
            # A sum without them would pass for a very good or a very bad result.
            raise ValueError(
                f"The table has no {metric} for {listed(kpis.absent)}, so its sum is not "
                "the result. Fill every cell in, or give the result besides the table."
            )
        total = math.fsum(kpis.parts.values())
        # Exact, so that cells which all meet a limit have a mean that does.
        mean = statistics.mean(kpis.parts.values())
        # A limit that is relative to the live result means the same for both.
        is_absolute = any(
            limit.get("metric") == metric and not (limit.get("relative") or limit.get("each"))
            for limit in self._constraints
        )
        if is_absolute and metric not in self._settled:
            raise CannotEvaluateError(
                f"Is the limit on {metric} meant for its column's sum, here {total:g}, or for its "
                f"mean, here {mean:g}? Say --sum {metric} or --mean {metric}, "
                f"or give the network's {metric} in a tell's JSON."
            )
        return mean if metric in self._means else total

    def parts(self, metric: str, kpis: Kpis) -> dict[str, float]:
        """Shares of the total; but a guard judges each area by its own figure."""
        if metric not in self.guarded:
            count = len(kpis.parts) if metric in self._means else 1
            return {cell: number / count for cell, number in kpis.parts.items()}
        if absent := [cell for cell in kpis.absent if self._guards(metric, cell)]:
            raise ValueError(
                f"The table has no {metric} for {listed(absent)}, so the guard cannot be checked. "
                "Fill every cell in, or name a row that is no area with --skip-row."
            )
        return kpis.parts

    def _guards(self, metric: str, cell: str) -> bool:
        lists = (limit.get("each") for limit in self._constraints if limit.get("metric") == metric)
        return any(each is True or cell in each for each in lists if each)
