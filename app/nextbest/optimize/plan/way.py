"""What is expected on the way from the baseline to a target: each change's gain, and the limits."""

from functools import cached_property, partial
from itertools import product

import numpy as np
from scipy import sparse
from torch import Tensor

from nextbest.optimize.arrays import Flags, Rows, Values
from nextbest.optimize.contract import Limit
from nextbest.optimize.data import TrainingData
from nextbest.optimize.models.base import on_host
from nextbest.optimize.models.feasibility import Success
from nextbest.optimize.plan.changes import Changes, Selections
from nextbest.optimize.plan.checks import Checks
from nextbest.optimize.plan.forecast import Forecast
from nextbest.optimize.plan.gauges import Gauge, effects_on, metric_effects
from nextbest.optimize.plan.headroom import TINY, Headroom, student_risks
from nextbest.optimize.space.designs import Purpose, stream
from nextbest.optimize.space.grid import Where

MAX_ANCHORS = 14
"""Besides the two ends."""
HALFWAY_POINTS = 4
OWN_ERROR = 1.4
"""The quick model's error, against the sd that the full one gives."""
BEND_ERROR = 0.15
"""The same, against how much the effects differ between the two ends."""
DOUBT_OF_SUCCESS, FLOOR_OF_SUCCESS = 1.0, 0.3
"""Its room is 1 where a stage has been of use, and -1 where one was not."""


class Way:
    """Without a `forecast` no gain is known, and of the limits only where stages broke one."""

    def __init__(
        self,
        data: TrainingData,
        forecast: Forecast | None,
        changes: Changes,
        row: int | None,
        is_guess: bool,
    ) -> None:
        """`row` and `is_guess` are of the target, as for `Checks`."""
        self.forecast, self.changes, self._data = forecast, changes, data
        self._row, self._is_guess = row, is_guess
        self.rng = stream(data.problem.seed, Purpose.SUGGESTION)
        self._slopes: dict[bytes, sparse.csr_array] = {}

    @cached_property
    def checks(self) -> Checks:
        return Checks(self._data, self.changes, self._row, self._is_guess)

    @cached_property
    def labels(self) -> list[Limit]:
        """Of the modelled limits, which come first in `headroom`."""
        return [label for each in self._gauges for label in each.labels]

    @cached_property
    def gains(self) -> Values:
        """(k,) the mean of each change's at the two ends, in the objective's units."""
        forecast, changes = self.forecast, self.changes
        if forecast is None:
            return np.zeros(len(changes))
        gains = np.zeros(len(changes))
        for task in np.flatnonzero(forecast.blend).tolist():
            for made in (changes.none, changes.all):
                effects = metric_effects(forecast.predictor, 0, task, changes, made)
                gains += forecast.blend[task] / 2 * effects
        return gains

    @cached_property
    def headroom(self) -> Headroom:
        """Of the modelled limits, of success, and of the rules."""
        modelled = self._modelled()
        return Headroom.join([modelled, *self._of_success(modelled), self._of_rules()])

    def slopes(self, made: Selections) -> sparse.csr_array:
        """(k, j) of the modelled limits: their rooms with each change, less those without."""
        if made.tobytes() not in self._slopes:
            each = [gauge.slopes(self.changes, made) for gauge in self._gauges]
            nothing = sparse.csr_array((len(made), 0))
            self._slopes[made.tobytes()] = sparse.hstack([nothing, *each], "csr")
        return self._slopes[made.tobytes()]

    def rooms(self, selections: Selections) -> tuple[Values, Values]:
        """(m, j) means and sds of the same, by the full models."""
        points, nothing = self._points(selections), np.empty((len(selections), 0))
        each = [(nothing, nothing), *(gauge.rooms(points) for gauge in self._gauges)]
        means, sds = map(np.hstack, zip(*each, strict=True))
        return means, sds

    def full_risks(self, selections: Selections) -> Values:
        """(m,) of all the modelled limits together, by the full models."""
        means, sds = self.rooms(selections)
        return np.asarray(student_risks(means / (OWN_ERROR * sds + TINY)).sum(1))

    @property
    def _gauges(self) -> list[Gauge]:
        return self.forecast.gauges if self.forecast else []

    @cached_property
    def _tried(self) -> Rows:
        """The places of the checks that are anchors."""
        return np.flatnonzero(self.checks.rows >= 0)[-MAX_ANCHORS:]

    @cached_property
    def _anchors(self) -> Selections:
        return np.array([self.changes.none, self.changes.all, *self.checks.selections[self._tried]])

    @property
    def _is_refuted(self) -> Flags:
        """Of each anchor."""
        return np.pad(self.checks.is_refuted[self._tried], (2, 0))

    def _modelled(self) -> Headroom:
        anchors, changes = self._anchors, self.changes
        halfway = self.rng.random((HALFWAY_POINTS, len(changes))) < 0.5
        means, sds = self.rooms(np.vstack([anchors, halfway]))
        rooms, points = means[: len(anchors)], self._points(anchors)
        told = np.hstack([rooms[:, :0], *(gauge.told(points) for gauge in self._gauges)])
        # Under noise the models know better, but what broke a stage is not to be smoothed away.
        is_breach = (told < 0) & self._is_refuted[:, None]
        rooms = np.where(is_breach if self._data.is_noisy else ~np.isnan(told), told, rooms)
        rooms[2:][np.isin(self.checks.rows[self._tried], self._data.failures)] = np.nan
        first, last = self.slopes(changes.none), self.slopes(changes.all)
        slopes, bends = (first + last) / 2, abs(last - first)
        own = OWN_ERROR**2 * np.square(sds[len(anchors) :]).mean(0)
        doubts = np.sqrt(own + BEND_ERROR**2 * bends.multiply(bends).sum(0))
        return Headroom(anchors, rooms, slopes, abs(slopes) + bends, doubts, sds[:2].mean(0))

    def _of_success(self, modelled: Headroom) -> list[Headroom]:
        """For all that no modelled limit accounts for: stages that failed, were infeasible, or
        broke a limit that has no model."""
        forecast, changes = self.forecast, self.changes
        is_lost = self._is_refuted & ~(modelled.rooms < 0).any(1)
        models = forecast.predictor.models.failures if forecast else []
        if not models and not is_lost.any():
            return []
        slopes = np.zeros(len(changes))
        for model in models:
            assert forecast is not None
            members = np.flatnonzero(forecast.blend).tolist()
            for task, made in product(members, (changes.none, changes.all)):
                given = forecast.predictor, task, changes, made
                slopes += effects_on(partial(_chances, model), *given) / len(members)
        sizes = abs(slopes) + 1 / len(changes)
        effects, bearings = (sparse.csr_array(each[:, None]) for each in (slopes, sizes))
        rooms, sds = np.where(is_lost, -1.0, 1.0), np.array([DOUBT_OF_SUCCESS, FLOOR_OF_SUCCESS])
        return [Headroom(self._anchors, rooms[:, None], effects, bearings, sds[:1], sds[1:])]

    def _of_rules(self) -> Headroom:
        live, slopes = self.changes.rooms
        rooms, exact = live + self._anchors @ slopes, np.zeros(len(live))
        return Headroom(self._anchors, rooms, slopes, abs(slopes), exact, exact)

    def _points(self, selections: Selections) -> Tensor:
        return self._data.space.from_rows(self.changes.points(selections))


def _chances(model: Success, where: Where) -> Values:
    return on_host(model.chance(where))
