"""Expected hypervolume improvement, in logarithms, under an independent process for each objective.

What the front doesn't dominate is cut into boxes. A result y gains Π (min(y, u) - l)⁺ of the box
from l to u, whose expectation is Π (EI(l) - EI(u)), EI(t) being the expected improvement over t.

Shapes: c objectives, n points of the front, B boxes, m candidates.
"""

from collections.abc import Sequence

import numpy as np
import torch
from botorch.acquisition.analytic import LogExpectedImprovement
from torch import Tensor

from nextbest.optimize.acquisition.boxes import everything_above, without_dominated
from nextbest.optimize.acquisition.risk import Risk, add_pending_to, most_rows, with_risks
from nextbest.optimize.acquisition.scorer import ELEMENTS_PER_CHUNK, DifferentiableScorer
from nextbest.optimize.arrays import Values
from nextbest.optimize.front import spread_out, undominated
from nextbest.optimize.spaces.grid import Moves
from nextbest.optimize.surrogates.gp import GaussianProcess
from nextbest.optimize.surrogates.posterior import GivenMoments

MAX_FRONT = {2: 256, 3: 128, 4: 48}
"""By the count of objectives. A longer front is thinned, as boxes grow with its square at four."""
MIN_SIDE = 1e-12


class Boxes:
    """The part of the space above a (c,) reference point that an (n, c) front leaves open."""

    def __init__(self, reference: Values, front: Values, device: torch.device) -> None:
        self._reference, self._front, self._device = reference, front, device
        self._log_ei = LogExpectedImprovement(GivenMoments(), torch.zeros((), device=device))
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

    def log_gain(self, mean: Tensor, variance: Tensor) -> Tensor:
        """(m,) from the (m, c) moments of independent normal results."""
        moments = [mean[:, self._owners] - self._edges, variance[:, self._owners]]
        over_edges = self._log_ei(torch.stack(moments, 2).view(-1, 1, 2)).view(len(mean), -1)
        over_edges = torch.nn.functional.pad(over_edges, (0, 1), value=-torch.inf)
        lower, upper = over_edges[:, self._corners].unbind(1)
        sides: Tensor = lower + (-(upper - lower).clamp_max(-MIN_SIDE).expm1()).log()
        return sides.sum(2).logsumexp(1)

    def _partition(self) -> None:
        front = self._front[undominated(self._front)]
        self._front = front[spread_out(front, MAX_FRONT[len(self._reference)])]
        self._use(without_dominated(everything_above(self._reference), self._front))

    def _use(self, boxes: Values) -> None:
        """Boxes share their edges, so the costly logarithms are taken once for each edge."""
        self._boxes = boxes
        edges, corners, count = [], [], 0
        for ends in boxes.T:
            edges.append(np.unique(ends[np.isfinite(ends)]))
            corners.append(np.where(np.isfinite(ends), count + edges[-1].searchsorted(ends), -1))
            count += len(edges[-1])
        owners = np.repeat(np.arange(len(edges)), [len(own) for own in edges])
        self._edges = torch.tensor(np.concatenate(edges), device=self._device)
        self._owners = torch.tensor(owners, device=self._device)
        self._corners = torch.tensor(np.stack(corners, axis=2), device=self._device)
        """(2, B, c) places among the edges, or -1 for infinity."""


class HypervolumeScorer(DifferentiableScorer):
    elements_per_chunk = ELEMENTS_PER_CHUNK // 2

    def __init__(
        self,
        processes: Sequence[GaussianProcess],
        boxes: Boxes,
        risks: Sequence[Risk],
        sd_factor: float,
    ) -> None:
        self._processes, self._boxes, self._risks = processes, boxes, risks
        self._sd_factor = sd_factor

    @property
    def models(self) -> int:
        return len(self._processes) + len(self._risks)

    @property
    def work_per_move(self) -> int:
        return max(len(self._boxes), most_rows(self._processes, self._risks))

    @property
    def work_per_point(self) -> int:
        factor = self._processes[0].factor
        return len(factor.points) * factor.kernel.work_per_pair + 4 * len(self._boxes)

    @property
    def pending_limit(self) -> int:
        return self._processes[0].pending_limit

    def add_pending(self, points: Tensor) -> None:
        """Their believed results join the front, where they are expected to count."""
        believed = torch.stack([process.add_pending(points) for process in self._processes], 1)
        counts = add_pending_to(self._risks, points, self._processes)
        self._boxes.add(believed[counts].cpu().numpy())

    def _at(self, where: Tensor | Moves) -> Tensor:
        objectives = [process.at(where) for process in self._processes]
        mean = torch.stack([each.mean for each in objectives], 1)
        variance = torch.stack([each.variance for each in objectives], 1)
        scores = self._boxes.log_gain(mean, self._sd_factor**2 * variance)
        return with_risks(scores, self._risks, where)
