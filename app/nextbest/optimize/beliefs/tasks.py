"""One Gaussian process across tasks: for a best setting on each, or for one on average."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Scored, Scorer, rank
from nextbest.optimize.arrays import Values
from nextbest.optimize.beliefs.base import Beliefs, Metric, Misfit, rounded
from nextbest.optimize.components import Components
from nextbest.optimize.contract import ModelState, Prediction, Predictions, Recommendation
from nextbest.optimize.evidence import Evidence
from nextbest.optimize.observed import for_all_tasks
from nextbest.optimize.randomness import Purpose, stream
from nextbest.optimize.search.context import Context
from nextbest.optimize.spaces.task_axis import TaskAxis
from nextbest.optimize.spaces.tried import Keys, NothingTried
from nextbest.optimize.surrogates.blends import Blends
from nextbest.optimize.surrogates.kernel import SpaceKernel
from nextbest.optimize.surrogates.task_kernel import TaskKernel
from nextbest.optimize.surrogates.task_scale import TaskScale
from nextbest.optimize.tasks.peaks import Peaks
from nextbest.optimize.tasks.recommendation import Recommender
from nextbest.optimize.tasks.scorers import ImprovementScorer, KnowledgeScorer, MeanScorer

MAX_STARTS = 128
ROUND_WORK, RECOMMENDING_ROUND_WORK = 2**20, 2**22
RECOMMENDING_WORK = 2**28
"""For the searches of all the tasks together."""
MAX_SEARCHED_ROWS = 2**16
"""Each search passes through every model many times. Beyond this, the one climb has to do."""


class AcrossTasks(Beliefs):
    def __init__(
        self, components: Components, evidence: Evidence, state: ModelState | None
    ) -> None:
        super().__init__(components, evidence, state)
        assert self.problem.tasks is not None
        self._tasks, self._axis = self.problem.tasks, TaskAxis(self.problem, self.space.device)
        self._weights = np.array(self._tasks.weights)
        tasks = evidence.history.points[evidence.results, -1]
        self.scale = TaskScale(evidence.values(), tasks, self._axis.count)

    def kernel(self) -> SpaceKernel:
        inner = self.components.composition.kernel(self._axis.settings, self.problem.edges)
        return TaskKernel(self._axis, inner, self._tasks.features)

    def scorer(self) -> Scorer:
        if self._tasks.goal == "per_task":
            blends = np.eye(self._axis.count)[self._weights > 0]
        else:
            blends = self._weights[None]
        worth = (blends > 0) @ (self._weights * self.scale.units)
        given = self._peaks(blends), self.space.tensor(worth / worth.sum()), self._starts
        if self.problem.options.acquisition != "ei":
            return KnowledgeScorer(*given)
        margin = self.scale.distance(self.problem.options.xi, self._weights)
        return ImprovementScorer(*given, self.objective.transform.distance(margin))

    def search(self, context: Context) -> Scored:
        """From the peaks, each on its most promising tasks, and not from the best results."""
        scorer, tried = context.scorer, context.tried
        assert isinstance(scorer, KnowledgeScorer)
        owners = self.space.tensor(np.flatnonzero(self._weights))
        if self._tasks.goal == "per_task":
            starts = self._axis.join(scorer.leaders, owners[:, None]).transpose(0, 1)
        else:
            starts = self._axis.join(scorer.leaders[0, :, None], owners)
        # Where not all can be scored, a task that is asked for comes first, and then any.
        starts = starts[:, self.space.tensor(context.rng.permutation(len(owners)))].flatten(0, 1)
        most = context.affordable(context.work // 8, scorer.work_per_point)
        wanted = rank(tried.region.allows(starts).double())[:most]
        repaired = tried.region.repair(starts[wanted], context.rng)
        scored = context.score(torch.unique(repaired, dim=0))
        elite = scored.best(self.problem.options.best_k).points
        found = self.components.search(replace(context, elite=elite, current=elite[0]))
        return Scored.join(found, scored).untried(tried)

    def predict_first(self, points: Tensor) -> list[Prediction]:
        tasks = self._axis.split(points)[1].tolist()
        deviations = self.objective.predict(points, self.evidence.is_open(points))
        return list(map(self.scale.prediction, tasks, deviations))

    def misfit(self, column: int) -> Misfit:
        if column:
            return super().misfit(column)
        misfit, typical = (
            self.objective.misfit(),
            np.argsort(self.scale.units)[self._axis.count // 2],
        )
        noise, most = (
            self.scale.prediction(typical, Prediction(0, sd)).sd
            for sd in (misfit.noise, misfit.most_noise)
        )
        return replace(misfit, noise=noise, most_noise=most)

    def recommend(self) -> list[Recommendation]:
        """For each task, or for their weighted mean: the setting with the best value, whether that
        is a result or a prediction."""
        per_task = self._tasks.goal == "per_task"
        blends = np.eye(self._axis.count) if per_task else self._weights[None]
        rng = stream(self.problem.seed, Purpose.SUGGESTION, len(self.evidence.history.points))
        peaks = self._peaks(blends, RECOMMENDING_ROUND_WORK)
        leaders = peaks.find(self._starts, rng)
        if peaks.rows_per_setting <= MAX_SEARCHED_ROWS:
            work = RECOMMENDING_WORK // max(4, len(blends))
            tops = [self._top(*pair, work, rng) for pair in zip(blends, leaders, strict=True)]
            leaders = torch.cat([leaders, torch.stack(tops)], 1)
        best = Recommender(self, self._axis, self.average).best(blends, leaders, peaks)
        return best if per_task else [for_all_tasks(self.evidence, each) for each in best]

    def on_every_task(self, points: Tensor) -> Tensor:
        """(m, t, d) the settings of (m, d) points, on each task that has weight."""
        tasks = self.space.tensor(np.flatnonzero(self._weights))
        return self._axis.join(self._axis.split(points)[0][:, None], tasks)

    def average(self, points: Tensor, predictions: list[Predictions]) -> Predictions:
        """The weighted mean at one setting's (t, d) points, whose errors are correlated."""
        if len(points) == 1:
            return predictions[0]
        weights, means = self._weights[self._weights > 0], []
        metrics = self.objective, *self.other_metrics()
        for metric, column in zip(metrics, zip(*predictions, strict=True), strict=True):
            process = metric.trained.process
            whitened = process.before_pending(points).whitened
            covariance = process.factor.kernel.forward(points, points) - whitened.T @ whitened
            sds = covariance.diagonal().clamp_min(1e-30).sqrt()
            correlation = (covariance / sds / sds[:, None]).clamp(-1, 1).cpu().numpy()
            spreads = weights * [each.sd for each in column]
            largest = spreads.max() or 1.0  # Divided by, so that the squares can't overflow.
            variance = max(0.0, (spreads / largest) @ correlation @ (spreads / largest))
            mean = weights @ [each.mean for each in column]
            means.append(Prediction(float(mean), float(largest * variance**0.5)))
        return tuple(means)

    def _top(self, blend: Values, starts: Tensor, work: int, rng: np.random.Generator) -> Tensor:
        """(1, d) the best setting that the study's own search finds for one blend."""
        anywhere = NothingTried(self.evidence.region, Keys(self.space, self.problem.seed))
        elite = self._axis.join(starts, starts.new_tensor(blend.argmax()))
        scorer = MeanScorer(self._peaks(blend[None]))
        found = self.components.search(Context(scorer, anywhere, elite, elite[0], 0, work, rng))
        found.check_finite()
        return self._axis.split(found.points[rank(found.scores)[:1]])[0]

    @cached_property
    def objective(self) -> Metric:
        """Of the deviations. Bounds on the objective are the same for all tasks, so they go by
        `metric(0)`."""
        errors = self.scale.errors(self.evidence.errors())
        return self.model("objective by task", self.scale.deviations, errors, favours_best=True)

    @cached_property
    def _starts(self) -> Tensor:
        """(s, d) the settings of the best results; of eligible ones only, if there are any."""
        evidence = self.evidence
        rows = evidence.best_of(
            evidence.results, rounded(self.objective.transform.targets), MAX_STARTS
        )
        if len(evidence.eligible):
            rows = rows[np.isin(rows, evidence.eligible)]
        points = evidence.points(rows)
        points = evidence.region.repair(points, stream(self.problem.seed, Purpose.SUGGESTION))
        distinct: Tensor = torch.unique(self._axis.split(points)[0], dim=0)
        return distinct

    def _peaks(self, blends: Values, work: int = ROUND_WORK) -> Peaks:
        """For (G, T) weights on the tasks' values, which the model holds in units of their own."""
        weights = blends * self.scale.units
        shares = self.space.tensor(weights / weights.sum(1, keepdims=True))
        return Peaks(
            Blends(self.objective.trained.process, shares), self.evidence.region, self.risks, work
        )
