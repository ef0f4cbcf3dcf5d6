"""What is said of a study, from its models: predictions, and an account of what they rest on."""

import math

import numpy as np
from torch import Tensor

from nextbest.optimize.arrays import Flags
from nextbest.optimize.beliefs.base import Beliefs, Misfit
from nextbest.optimize.beliefs.parts import SumOfParts
from nextbest.optimize.beliefs.radial import RadialNetwork
from nextbest.optimize.beliefs.tasks import AcrossTasks
from nextbest.optimize.beliefs.warm_start import WarmStarted
from nextbest.optimize.contract import Account, ModelState, Outlook, Point, Prediction, Predictions

NOTICEABLE = 0.1
"""A noise or a residual is worth a word from this share of the results' standard deviation."""
OUTLYING = 4.5
"""Times the median residual: three standard deviations of a normal noise."""


class Predictor:
    """`beliefs` are the search's, which care for the best results: they may leave out what lies
    under a cliff, or squeeze it by a sharp transform. `whole` then models the full range."""

    def __init__(self, beliefs: Beliefs, whole: Beliefs) -> None:
        self.beliefs, self.whole = beliefs, whole
        self.space = beliefs.space

    @property
    def state(self) -> ModelState:
        own = self.beliefs.state
        return own if self.whole is self.beliefs else own | {"whole": self.whole.state}

    @property
    def fit_seconds(self) -> float:
        return sum(each.fit_seconds for each in {self.beliefs, self.whole})

    def predict(self, points: Tensor) -> list[Predictions]:
        """For each of (m, d) points, from the results alone."""
        above = self.beliefs.predict(points)
        if self.whole is self.beliefs:
            return above
        evidence, every = self.whole.evidence, self.whole.predict(points)
        if evidence is self.beliefs.evidence:
            return list(map(_surer, above, every))
        brinks = evidence.brinks[evidence.tasks_of(points.cpu().numpy())].tolist()
        sides = self.beliefs.evidence.has_result(points), evidence.has_result(points)
        return list(map(_across_cliff, above, every, brinks, *sides))

    def predict_average(self, points: Tensor) -> list[Predictions]:
        """The same for the weighted mean of the tasks, if there are any."""
        beliefs = self.beliefs
        if not isinstance(beliefs, AcrossTasks):
            return self.predict(points)
        on_tasks = beliefs.on_every_task(points)
        predicted = iter(self.predict(on_tasks.flatten(0, 1)))
        return [beliefs.average(own, [next(predicted) for _ in own]) for own in on_tasks]

    def may_fail(self, points: Tensor) -> Flags:
        """(m,) whether a trial is more likely than not to fail, be infeasible or be far worse."""
        evidence, chances = self.beliefs.evidence, np.ones(len(points))
        for risk in self.beliefs.failure_risks:
            chances *= risk.chance(risk.process.before_pending(points)).clamp(0, 1).cpu().numpy()
        return evidence.has_only_failed(points) | (chances < 0.5) & ~evidence.has_result(points)

    def outlook(self, point: Point, any_task: bool) -> Outlook:
        points = self.space.from_rows(np.array([point]))
        (predictions,) = (self.predict_average if any_task else self.predict)(points)
        if any_task and isinstance(self.beliefs, AcrossTasks):
            points = self.beliefs.on_every_task(points)[0]
        return Outlook(predictions, bool(self.may_fail(points).any()), self.account())

    def account(self) -> Account:
        beliefs, whole = self.beliefs, self.whole
        evidence, misfits = beliefs.evidence, beliefs.misfits
        residuals = {row: size for misfit in misfits for row, size in _outlying(misfit).items()}
        if len(evidence.avoided):
            avoided = set(evidence.avoided.tolist())
            residuals |= {r: size for r, size in _outlying(whole.misfit(0)).items() if r in avoided}
        by_parts = isinstance(beliefs, SumOfParts) and beliefs.total is not None
        is_evident, objection = beliefs.problem.noisy or evidence.replicates_differ, None
        if evidence.history.parts and not by_parts:
            objection = SumOfParts.objection(beliefs.problem, evidence) or "not_local"
        return Account(
            "parts" if by_parts else "radial" if isinstance(beliefs, RadialNetwork) else "process",
            len(whole.evidence.results),
            len(misfits[0].rows) + len(evidence.avoided),
            tuple(evidence.avoided.tolist()),
            tuple(
                each.noise if is_evident or each.noise_share > NOTICEABLE else 0.0
                for each in misfits
            ),
            tuple(sorted(residuals, key=lambda row: -residuals[row])),
            objection,
            isinstance(beliefs, WarmStarted) and beliefs.learns_from_earlier,
        )


def _surer(*rivals: Predictions) -> Predictions:
    return tuple(min(column, key=lambda each: each.sd) for column in zip(*rivals, strict=True))


def _across_cliff(
    above: Predictions, whole: Predictions, brinks: list[float], is_above: bool, is_known: bool
) -> Predictions:
    def is_under(sds: float) -> bool:
        pairs = zip(whole, brinks, strict=False)
        return all(each.mean - sds * each.sd < brink for each, brink in pairs)

    if is_above or not (is_known or is_under(2)):
        return above
    if is_known or is_under(0):
        return whole
    pairs = zip(above, whole, strict=True)
    return tuple(Prediction(own.mean, math.hypot(own.sd, wide.sd)) for own, wide in pairs)


def _outlying(misfit: Misfit) -> dict[int, float]:
    """By row, the residuals that stand out from the others."""
    sizes = abs(misfit.residuals)
    is_far = sizes > max(NOTICEABLE, OUTLYING * float(np.median(sizes)))
    return dict(zip(misfit.rows[is_far].tolist(), sizes[is_far].tolist(), strict=True))
