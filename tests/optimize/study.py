"""A study in memory, which asks and tells as the service does."""

import json
from contextlib import contextmanager

import numpy as np
import torch

from nextbest.optimize.contract import Axis, Edges, History, Options, Outcome, Problem, Request
from nextbest.optimize.engine import Engine
from nextbest.optimize.optimizer import Optimizer
from tests.support.gpu import GPU, SimulatedGpu

CPU = torch.device("cpu")

MIXED = (
    Axis(5, ordered=True),
    Axis(1, ordered=True),
    Axis(4, ordered=False),
    Axis(2, ordered=False),
    Axis(7, ordered=True),
    Axis(3, ordered=True),
)


def ordinals(count, size=5):
    return (Axis(size, ordered=True),) * count


def uneven(*places):
    """An ordered axis whose levels lie at these rising numbers, the first of which is 0."""
    return Axis(len(places), True, coordinates=tuple(place / places[-1] for place in places))


def edges(*triples, threshold=None):
    sources, targets, weights = zip(*triples, strict=True)
    return Edges(np.array(sources), np.array(targets), np.array(weights, float), threshold)


def bowl(point):
    """Highest, at 0, where the levels go 1, 2, 3, 1, 2, 3..."""
    offsets = np.array(point) - (1 + np.arange(len(point)) % 3)
    return -float(offsets @ offsets + 0.5 * offsets[1:] @ offsets[:-1])


def random_points(problem, count, seed=0):
    sizes = [axis.size for axis in problem.axes]
    return np.random.default_rng(seed).integers(sizes, size=(count, len(sizes)))


def origins(suggestions):
    return [suggestion.origin for suggestion in suggestions]


@torch.no_grad()
def models_of(study):
    """New ones, as the study's next ask would train them."""
    engine, request = Engine(study.problem, CPU), study.request()
    return engine.predictor(engine.data(request), request.state, anywhere=False).models


@contextmanager
def restarted_on_a_gpu(study):
    """Gives the study a new optimiser, on a simulated GPU whose rules it has to keep."""
    study.optimizer = Optimizer(study.problem, GPU)
    with SimulatedGpu() as gpu:
        yield
    assert gpu.misplaced == []
    assert gpu.operations


class Study:
    def __init__(self, axes, graph=None, seed=0, device=CPU, noisy=False, **options):
        self.problem = Problem(tuple(axes), graph, Options(**options), seed, noisy)
        self.optimizer = Optimizer(self.problem, device)
        self.points, self.outcomes, self.values, self.searched = [], [], [], []
        self.errors = {}
        self.drawn = 0
        self.state = None

    def request(self, count=1):
        history = History(
            np.array(self.points, dtype=np.int64).reshape(-1, len(self.problem.axes)),
            np.array(self.outcomes, dtype=np.int8),
            np.array(self.values, dtype=float)[:, None],
            np.array(self.searched, dtype=bool),
            np.array([self.errors.get(row, np.nan) for row in range(len(self.points))])[:, None],
        )
        return Request(history, count, self.drawn, self.state)

    def ask(self, count=1):
        """Also checks what every answer must satisfy."""
        answer = self.optimizer.suggest(self.request(count))
        points = {suggestion.point for suggestion in answer.suggestions}
        assert answer.fallback_cause is None, answer.fallback_cause
        assert len(answer.suggestions) == count
        assert self.problem.noisy or len(points - set(self.points)) == count
        levels = np.array(list(points))
        assert ((levels >= 0) & (levels < [axis.size for axis in self.problem.axes])).all()
        self.state = json.loads(json.dumps(answer.state, allow_nan=False))
        self.drawn += count
        for suggestion in answer.suggestions:
            self.add(suggestion.point, np.nan, Outcome.PENDING, suggestion.origin == "model")
        return answer.suggestions

    def add(self, point, value, outcome=Outcome.COMPLETE, searched=False):
        self.points.append(tuple(int(level) for level in point))
        self.values.append(value)
        self.outcomes.append(outcome)
        self.searched.append(searched)

    def add_random(self, count, function=bowl):
        for point in random_points(self.problem, count, seed=len(self.points)):
            self.add(point, function(point))
        return self

    def tell(self, row, value):
        """None is a failure."""
        self.outcomes[row] = Outcome.FAILED if value is None else Outcome.COMPLETE
        self.values[row] = np.nan if value is None else value

    def run(self, function, rounds):
        for _ in range(rounds):
            self.tell(-1, function(self.ask()[0].point))
        return self

    def recommend(self):
        return next(iter(self.optimizer.recommend(self.request())), None)

    @property
    def best(self):
        return self.points[np.nanargmax(self.values)]
