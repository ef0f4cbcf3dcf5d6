"""The optimiser called directly, with no server, database or client."""

import numpy as np
import torch

from benchmarks.methods.base import Results, best_on_average
from nextbest.optimize import contract
from nextbest.optimize.optimizer import Optimizer
from nextbest.problems.problem import Levels, Problem


class DirectSearch:
    """Every ask must be told before the next one: pending trials are not passed on."""

    def __init__(self, device: torch.device, problem: Problem, seed: int, results: Results) -> None:
        listed = problem.parameters.items()
        axes = tuple(contract.Axis(len(values), name in problem.ordered) for name, values in listed)
        fixed = contract.Problem(axes, _edges(problem), contract.Options(), seed)
        self._optimizer = Optimizer(fixed, device)
        self._points = np.array(list(results), dtype=np.int64).reshape(-1, len(axes))
        self._values = np.array(list(results.values()), dtype=np.float64)
        self._imported = len(results)
        self._state: contract.ModelState | None = None

    def ask(self) -> Levels:
        return self.ask_batch(1)[0]

    def ask_batch(self, count: int) -> list[Levels]:
        told = len(self._values)
        history = contract.History(
            points=self._points,
            outcomes=np.full(told, contract.Outcome.COMPLETE, dtype=np.int8),
            values=self._values[:, None],
            searched=np.arange(told) >= self._imported,
        )
        request = contract.Request(history, count, told - self._imported, self._state)
        answer = self._optimizer.suggest(request)
        if answer.fallback_cause:
            raise RuntimeError(f"the fit failed: {answer.fallback_cause}")
        self._state = answer.state
        return [suggestion.point for suggestion in answer.suggestions]

    def tell(self, levels: Levels, value: float) -> None:
        self._points = np.vstack([self._points, levels])
        self._values = np.append(self._values, value)

    def recommend(self) -> Levels:
        return best_on_average(zip(map(tuple, self._points.tolist()), self._values, strict=True))


def _edges(problem: Problem) -> contract.Edges | None:
    if problem.graph is None:
        return None
    axis_of = {name: axis for axis, name in enumerate(problem.parameters)}
    sources, targets, weights = zip(*problem.graph.edges(data="weight"), strict=True)
    return contract.Edges(
        np.array([axis_of[name] for name in sources]),
        np.array([axis_of[name] for name in targets]),
        np.array(weights),
        problem.graph.graph.get("threshold"),
    )
