"""Studies with rules, bounds or several objectives, and a judge of the rules in plain Python."""

import json
from fractions import Fraction

import numpy as np

from nextbest.optimize.constraints import ChangeBudget, Linear, Numbers, ParameterConstraints
from nextbest.optimize.contract import (
    CONTINUOUS_LEVELS,
    Axis,
    History,
    Options,
    Outcome,
    Problem,
    Request,
)
from nextbest.optimize.optimizer import Optimizer
from nextbest.optimize.space.permutation import space_of
from nextbest.optimize.space.region import Region
from tests.optimize.study import CPU


def integer(low, high):
    if low == high:
        return listed(low)
    return Axis(high - low + 1, True), Numbers((0, high - low), (low, high))


def listed(*values):
    return Axis(len(values), True), Numbers(tuple(range(len(values))), values)


def real(low, high, log=False):
    axis = Axis(CONTINUOUS_LEVELS, True, continuous=True)
    return axis, Numbers((0, CONTINUOUS_LEVELS - 1), (low, high), log)


def total(count, **limits):
    return Linear(dict.fromkeys(range(count), 1), **limits)


def rising(count, gap=1):
    return [Linear({axis: -1, axis + 1: 1}, at_least=gap) for axis in range(count - 1)]


def problem_of(parameters, linear=(), levels=None, max_changes=None, options=None, **fields):
    axes, numbers = zip(*parameters, strict=True)
    budgets = fields.pop("budgets", () if max_changes is None else (ChangeBudget(max_changes),))
    rules = ParameterConstraints(tuple(linear), dict(enumerate(numbers)), levels or {}, budgets)
    return Problem(
        axes, None, Options(**options or {}), fields.pop("seed", 0), rules=rules, **fields
    )


def region_of(problem, task=None):
    return Region(space_of(problem, CPU), problem, task)


def numbers_at(problem, point):
    def number(numbers, level):
        if level in numbers.levels:
            return numbers.values[numbers.levels.index(level)]
        (low, high), share = numbers.values, Fraction(level, numbers.levels[-1])
        return low * (high / low) ** float(share) if numbers.log else low + (high - low) * share

    known = problem.rules.numbers
    return [number(known[axis], int(at)) if axis in known else at for axis, at in enumerate(point)]


def keeps(problem, point, slack=0):
    rules, numbers = problem.rules, numbers_at(problem, point)
    sums = [sum(c * numbers[a] for a, c in rule.coefficients.items()) for rule in rules.linear]
    pairs = zip(rules.linear, sums, strict=True)
    firsts = {axis: axes.start for axes in problem.permutations for axis in axes}
    changed = {
        firsts.get(i, i) for i, live in enumerate(problem.baseline or ()) if point[i] != live
    }
    return (
        all(rule.at_least - slack <= each <= rule.at_most + slack for rule, each in pairs)
        and all(int(point[axis]) in levels for axis, levels in rules.levels.items())
        and all(
            sum(Fraction(str(each.costs.get(i, 1))) for i in changed) <= Fraction(str(each.most))
            for each in rules.budgets
        )
    )


class RuledStudy:
    def __init__(self, problem, columns=None, bounds=()):
        self.problem, self.bounds = problem, tuple(bounds)
        self.optimizer = Optimizer(problem, CPU)
        self.points, self.outcomes, self.searched = [], [], []
        self.breaks_rules = []
        self.values = np.empty((0, columns or problem.objectives))
        self.drawn, self.state = 0, None

    def request(self, count=1, task=None):
        history = History(
            np.array(self.points, dtype=np.int64).reshape(-1, len(self.problem.axes)),
            np.array(self.outcomes, dtype=np.int8),
            self.values,
            np.array(self.searched, dtype=bool),
            breaks_rules=np.array(self.breaks_rules, dtype=bool),
        )
        return Request(history, count, self.drawn, self.state, self.bounds, task)

    def ask(self, count=1, task=None):
        answer = self.optimizer.suggest(self.request(count, task))
        self.state = json.loads(json.dumps(answer.state, allow_nan=False))
        self.drawn += len(answer.suggestions)
        for suggestion in answer.suggestions:
            assert self.problem.noisy or suggestion.point not in self.points
            self.add(suggestion.point, np.nan, Outcome.PENDING, suggestion.origin == "model")
        assert (len(answer.suggestions) < count) == (answer.shortfall is not None)
        return answer

    def add(self, point, values, outcome=Outcome.COMPLETE, searched=False):
        self.points.append(tuple(map(int, point)))
        self.values = np.vstack([self.values, np.broadcast_to(values, self.values.shape[1])])
        self.outcomes.append(outcome)
        self.searched.append(searched)
        # As the service would judge it. A pending point is a suggestion, which it has checked.
        is_judged = outcome != Outcome.PENDING and self.problem.rules != ParameterConstraints()
        self.breaks_rules.append(is_judged and not keeps(self.problem, self.points[-1], 1e-9))

    def run(self, function, rounds, batch=1):
        """The function takes a point's numbers. It returns None for a failure."""
        for _ in range(rounds):
            answer = self.ask(batch)
            assert answer.fallback_cause is None, answer.fallback_cause
            for row in range(-len(answer.suggestions), 0):
                values = function(np.array(numbers_at(self.problem, self.points[row]), float))
                self.outcomes[row] = Outcome.FAILED if values is None else Outcome.COMPLETE
                self.values[row] = np.nan if values is None else values
        return self

    def recommend(self):
        return self.optimizer.recommend(self.request())
