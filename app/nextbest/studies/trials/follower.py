"""Where a follower's solver should start: at its answer to the nearest earlier configuration."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from nextbest.optimize.contract import Point
from nextbest.optimize.space.ratios import Ratios
from nextbest.spec.space import Settings
from nextbest.store.tables import trials
from nextbest.studies.scope import LIMIT, SETTINGS, Row, StudyScope, rows_of
from nextbest.studies.trials.records import Fields

# Only the latest answers are searched, as this happens under the study's lock.
MAX_ANSWERS = 2_000
MAX_LEVELS = 100_000
MAX_BYTES = 32 * 2**20

_LATEST = (
    rows_of(trials, trials.c.number, trials.c.task, *SETTINGS)
    .where(trials.c.follower.is_not(None), ~trials.c.excluded)
    .order_by(trials.c.number.desc())
    .limit(LIMIT)
)
_ANSWER = rows_of(trials, trials.c.follower).where(trials.c.number == sa.bindparam("trial"))


class FollowerStarts:
    """Reads nothing until it is asked, and then once."""

    def __init__(self, study: StudyScope) -> None:
        self._study = study
        self._space = study.definition.space

    def at(self, settings: Settings, task: str | None) -> Fields:
        """The columns of a trial that is handed out. Of equally near answers, the latest."""
        if self._study.definition.follower is None or not self._answered:
            return {}
        gaps = np.abs(self._places - self._spaced([self._space.levels_of(settings, task)]))
        gaps = np.minimum(gaps, self._periods - gaps)
        spans, weights = self._measures
        distances = np.minimum(gaps / spans, 1) ** 2 @ weights
        nearest = self._answered[int(distances.argmin())]
        answer = self._study.run(_ANSWER, trial=nearest.number).scalar_one()
        return {"follower_start": answer["settings"]}

    @cached_property
    def _answered(self) -> Sequence[Row]:
        size, axes = self._study.definition.settings_bytes, len(self._space.axes)
        most = min(MAX_ANSWERS, MAX_LEVELS // axes, MAX_BYTES // size)
        return self._study.run(_LATEST, limit=most).all()

    @cached_property
    def _places(self) -> NDArray[np.float64]:
        levels_of, settings_of = self._space.levels_of, self._study.settings_of
        return self._spaced([levels_of(settings_of(row), row.task) for row in self._answered])

    @cached_property
    def _ratios(self) -> Ratios | None:
        return Ratios.of(self._space.axes)

    @cached_property
    def _periods(self) -> NDArray[np.float64]:
        return np.array([axis.period or np.inf for axis in self._space.axes])

    def _spaced(self, points: Sequence[Point]) -> NDArray[np.float64]:
        """In mean steps from each axis's first level."""
        places = np.array(points, np.float64)
        for column, axis in enumerate(self._space.axes):
            if axis.coordinates:
                places[:, column] = [axis.coordinates[p[column]] * (axis.size - 1) for p in points]
        return self._ratios.places(places) if self._ratios else places

    @cached_property
    def _measures(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The gap that counts as 1 on each axis, and weights that let parameters count alike."""
        axes = self._space.axes
        spans = np.array([max(1, axis.size - 1) if axis.ordered else 1 for axis in axes], float)
        weights = np.ones(len(axes))
        for positions in self._space.permutations:
            weights[positions] = 1 / len(positions)
        if self._space.tasks:
            # Any answer on the same task is nearer than all on the others.
            weights[-1] = len(axes)
        return spans, weights
