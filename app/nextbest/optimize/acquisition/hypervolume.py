"""Expected hypervolume improvement, in logarithms, under an independent model for each objective.

What the front doesn't dominate is cut into boxes. A result y gains Π (min(y, u) - l)⁺ of the box
from l to u, whose expectation is Π (EI(l) - EI(u)), EI(t) being the expected improvement over t.

Volume alone would not complete a front: it is blind beyond the reference point, and nearly so to a
point that only just joins. So the boxes go on under the reference, and a result has a *girth* g of
its own in each objective, wherever it lies. EI(t) becomes EI(max(t, reference)) + g P(y > t).

Shapes: c objectives, n points of the front, B boxes, m candidates.
"""

import math

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.analytic import NOISY_SD_FACTOR, log_expected_improvement
from nextbest.optimize.acquisition.base import Acquisition
from nextbest.optimize.arrays import Values
from nextbest.optimize.front import everything_above, spread_out, undominated, without_dominated
from nextbest.optimize.models.base import MIN_VARIANCE, on_host
from nextbest.optimize.models.model_list import ModelList
from nextbest.optimize.models.warp import FAR
from nextbest.optimize.space.grid import Where, points_of

MAX_FRONT = {1: 1, 2: 256, 3: 128, 4: 48}
"""By the count of objectives. A longer front is thinned, as boxes grow with its square at four."""
MIN_SIDE = 1e-12
MARGIN = 0.1
MIN_MARGIN = 0.5
"""The reference point lies under the front by this share of its extent, and by at least this
many standard deviations of the results. That is how far one step can take an end. With fewer
objectives than the most, less of a front is ends, and the second grows in proportion."""
GIRTH = 0.01
"""In standard deviations of the results."""
TIE = 2.0
"""A girth counts only beyond a tie: a lead of up to so many standard deviations of the noise."""


class Boxes:
    """The part of the space that an (n, c) front leaves open."""

    def __init__(
        self, reference: Values, front: Values, ties: Values, device: torch.device
    ) -> None:
        """Volume counts above the (c,) reference. Leads of less than the (c,) `ties` are none."""
        self._reference, self._front, self._ties, self._device = reference, front, ties, device
        self._partition()

    def __len__(self) -> int:
        return len(self._boxes)

    def add(self, results: Values) -> None:
        """Takes away what (m, c) results dominate."""
        self._front = np.vstack([self._front, results])
        if len(self._front) > 1.5 * MAX_FRONT[len(self._reference)]:
            self._partition()
        else:
            self._use(without_dominated(self._boxes, results))

    def log_gain(self, mean: Tensor, sd: Tensor) -> Tensor:
        """(m,) from the (m, c) moments of independent normal results."""
        mean, sd = mean.T[self._owners], sd.T[self._owners]
        girths = math.log(GIRTH) + torch.special.log_ndtr((mean - self._clear) / sd)
        over_edges = log_expected_improvement(mean - self._edges, sd).logaddexp(girths)
        over_edges = torch.nn.functional.pad(over_edges, (0, 0, 0, 1), value=-torch.inf)
        lower, upper = torch.nn.functional.embedding(self._corners, over_edges)
        sides: Tensor = lower + (-(upper - lower).clamp_max(-MIN_SIDE).expm1()).log()
        return sides.sum(1).logsumexp(0)

    def _partition(self) -> None:
        front = self._front[undominated(self._front)]
        self._front = front[spread_out(front, MAX_FRONT[len(self._reference)])]
        self._use(without_dominated(everything_above(self._reference - FAR), self._front))

    def _use(self, boxes: Values) -> None:
        """Boxes share their edges, so the costly logarithms are taken once for each edge."""
        self._boxes = boxes
        edges, corners, count = [], [], 0
        for ends in boxes.T:
            edges.append(np.unique(ends[np.isfinite(ends)]))
            corners.append(np.where(np.isfinite(ends), count + edges[-1].searchsorted(ends), -1))
            count += len(edges[-1])
        owners = np.repeat(np.arange(len(edges)), [len(own) for own in edges])
        places = np.concatenate(edges)
        self._edges = torch.tensor(places.clip(self._reference[owners]), device=self._device)[
            :, None
        ]
        self._clear = torch.tensor(places + self._ties[owners], device=self._device)[:, None]
        self._owners = torch.tensor(owners, device=self._device)
        self._corners = torch.tensor(np.stack(corners, axis=2) % (count + 1), device=self._device)
        """(2, B, c) places among the edges, and one past them for infinity."""


class HypervolumeImprovement(Acquisition):
    """With tasks, each blend has a front of posterior means. A trial is worth what it may add to
    its own task's front, or to that of the weighted mean through what it says about that."""

    def __init__(self, models: ModelList) -> None:
        super().__init__(models)
        self._sd_factor = NOISY_SD_FACTOR if models.problem.noisy else 1.0
        self._boxes = [self._boxes_of(models.front(blend)[1]) for blend in models.tasks.blends]
        tasks = models.tasks
        self._is_average = tasks.is_average
        shares = [each.transform.shares(tasks.weights) for each in models.objectives]
        self._shares = models.space.tensor(np.array(shares))
        """(c, T) the weighted mean, in each objective's targets."""

    @property
    def work_per_move(self) -> int:
        alone = max(self._most_boxes, super().work_per_move)
        return self.work_per_point if self._is_average else alone

    @property
    def work_per_point(self) -> int:
        members = self.models.tasks.count if self._is_average else 1
        largest = max(model.work_per_point for model in self.models.in_use)
        return members * largest + 4 * self._most_boxes

    def starts(self, count: int) -> Tensor:
        """With a front for each task, they take turns."""
        tasks, turn = self.models.tasks, len(self.models.data.searched)
        if not tasks.each_alone:
            return super().starts(count)
        settings = tasks.split(self.models.starts(count, tasks.blends[turn % tasks.count]))[0]
        return tasks.join(settings, turn % tasks.count)

    def value(self, where: Where) -> Tensor:
        if self._is_average:
            mean, sd = self._of_average(points_of(where))
        else:
            ats = [objective.model.at(where) for objective in self.models.objectives]
            mean = torch.stack([at.mean for at in ats], 1)
            sd = torch.stack([at.sd for at in ats], 1)
        if len(self._boxes) == 1:
            gains = self._boxes[0].log_gain(mean, self._sd_factor * sd)
            return self.models.tasks.per_cost(gains, where)
        tasks = self.models.tasks.of(where)
        values = self._shares.clamp_min(1e-300).log().sum(0)[tasks] / len(self._shares)
        for task in torch.unique(tasks).tolist():
            rows = (tasks == task).nonzero()[:, 0]
            gains = self._boxes[task].log_gain(mean[rows], self._sd_factor * sd[rows])
            values = values.index_add(0, rows, gains)
        return self.models.tasks.per_cost(values, where)

    def log_feasibility(self, where: Where) -> Tensor:
        if self._is_average:
            return self.models.log_feasibility_on(points_of(where), self.models.tasks.weights)
        return super().log_feasibility(where)

    def expect(self, points: Tensor, fantasies: Tensor) -> None:
        """They join the front."""
        if self._is_average and len(points):
            fantasies = self._of_average(points)[0]
        fronts = on_host(self.models.tasks.of(points) * self.models.tasks.each_alone)
        for front in np.unique(fronts).tolist():
            self._boxes[front].add(on_host(fantasies)[fronts == front])

    def settle_for(self, points: Tensor) -> None:
        """Their means make the fronts."""
        tasks, objectives = self.models.tasks, self.models.objectives
        if not len(self.models.data.feasible):
            return
        by_task = [on_host(each.model.task_means(tasks.split(points)[0])) for each in objectives]
        for place, blend in enumerate(tasks.blends):
            shares = (each.transform.shares(blend) for each in objectives)
            means = np.stack([*map(np.matmul, by_task, shares)], 1)
            self._boxes[place] = self._boxes_of(means[undominated(means)])

    @property
    def _most_boxes(self) -> int:
        return max(map(len, self._boxes))

    def _boxes_of(self, front: Values) -> Boxes:
        # Until a result is feasible, any point would be a gain, and only that chance tells apart.
        frame = front if len(front) else self.models.targets
        least = MIN_MARGIN * max(MAX_FRONT) / frame.shape[1]
        margins = np.maximum(MARGIN * np.ptp(frame, axis=0), least)
        ties = TIE * np.sqrt([each.model.noise for each in self.models.objectives])
        return Boxes(frame.min(axis=0) - margins, front, ties, self.models.space.device)

    def _of_average(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """(m, c) its mean at each setting, and the sd by which a result there would move that."""
        tasks, means, sds = self.models.tasks, [], []
        sets, own = tasks.on_members(points, np.ones(tasks.count)), tasks.of(points)[:, None]
        for objective, shares in zip(self.models.objectives, self._shares, strict=True):
            mean, covariance = objective.model.joint(sets)
            variance = covariance.diagonal(dim1=1, dim2=2).gather(1, own).clamp_min(MIN_VARIANCE)
            shared = (covariance @ shares).gather(1, own)
            moved = shared.square() / (variance + objective.model.noise)
            means.append(mean @ shares)
            sds.append(moved[:, 0].clamp_min(MIN_VARIANCE).sqrt())
        return torch.stack(means, 1), torch.stack(sds, 1)
