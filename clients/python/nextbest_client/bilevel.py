"""Bilevel problems: the study chooses the leader's values, and SLSQP finds the follower's answer.

    seller = Level([real("price", 0, 2)], profit, maximize=True)
    problem = Bilevel(seller, Level([real("bought", 0, 5)], cost))
    study = problem.create_study(client, "prices")
    study.optimize(problem, trials=40)
    print(study.best(), problem.calls)

It needs SciPy, which the extra `bilevel` installs.
"""

import inspect
import operator
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from . import Client, Study, metric_limit

if TYPE_CHECKING:
    from ._follower import Follower, Measure, Shares

Function = Callable[..., float]
"""Of the leader's values and the follower's, each by name. It may have a third argument, `task`."""

Costs = tuple[float, ...]
"""One for each of the leader's objectives."""

OBJECTIVE = "leader"


@dataclass(frozen=True)
class Level:
    """What the leader or the follower decides, and what it wants."""

    parameters: Sequence[Mapping[str, Any]]
    function: Function | Mapping[str, Function]
    """The leader may have several, by the names of its objectives."""
    constraints: Sequence[Function] = ()
    """Each must be at most 0."""
    maximize: bool | Mapping[str, bool] = False
    """For all functions, or for each by name."""


@dataclass(frozen=True)
class Calls:
    """Of each level's function, those for ties and for finite differences included."""

    leader: int = 0
    follower: int = 0


@dataclass(frozen=True)
class _Objective:
    function: Function
    direction: str

    def signed(self, number: float) -> float:
        """A value as a cost, or a cost as a value."""
        return -number if self.direction == "maximize" else number


class Bilevel:
    """The function to give to `Study.optimize`. Threads may share it.

    Args:
        leader: Its parameters are of any type. Its constraints become metric constraints.
        follower: Its parameters are continuous.
        restarts: Descents from random starts, besides the one from the trial's `follower_start`.
        checks: Further ones before a result is told that may be a best one, or as infeasible. A
            follower in a local optimum can make the leader's value look too good.
        tolerance: By how much a follower's constraint may exceed 0.
    """

    def __init__(
        self,
        leader: Level,
        follower: Level,
        *,
        restarts: int = 2,
        checks: int = 6,
        tolerance: float = 1e-7,
    ) -> None:
        from ._follower import Box

        if min(restarts, checks, tolerance) < 0:
            raise ValueError("restarts, checks and tolerance must each be at least 0.")
        if isinstance(follower.function, Mapping):
            raise ValueError("The follower has one function. Only the leader may have several.")
        self.leader, self.follower = leader, follower
        self._objectives = _objectives(leader, OBJECTIVE)
        [self._followers_objective] = _objectives(follower, "follower").values()
        self._box = Box(follower.parameters)
        self._restarts, self._checks, self._tolerance = restarts, checks, tolerance
        self._metrics = {f"constraint_{n}": each for n, each in enumerate(leader.constraints, 1)}

        self._lock = threading.Lock()  # Guards everything below.
        self._calls = {"leader": 0, "follower": 0}
        self._best_costs: list[Costs] = []

    @property
    def calls(self) -> Calls:
        """So far, through this object."""
        with self._lock:
            return Calls(**self._calls)

    def create_study(
        self,
        client: Client,
        name: str,
        *,
        constraints: Iterable[Mapping[str, Any]] = (),
        **fields: Any,
    ) -> Study:
        """Like `Client.create_study`. Its metrics are `leader`, `constraint_1`, `constraint_2`...

        A leader's several functions take the place of `leader`.
        A constraint that is linear in the leader's values alone is best given here, as `linear`:
        then no trial breaks it.
        """
        return client.create_study(
            name,
            self.leader.parameters,
            {name: each.direction for name, each in self._objectives.items()},
            follower=self.follower.parameters,
            constraints=[*constraints, *(metric_limit(each, at_most=0) for each in self._metrics)],
            **fields,
        )

    def __call__(
        self,
        parameters: Mapping[str, Any],
        follower_start: Mapping[str, float] | None = None,
        task: str | None = None,
    ) -> dict[str, Any]:
        """The tell for these values of the leader's."""
        from ._follower import Follower

        def measure(function: Function) -> "Measure":
            if task is not None and "task" in inspect.signature(function).parameters:
                function = partial(function, task=task)
            return lambda answer: float(function(dict(parameters), self._box.values(answer)))

        def cost(who: str, objective: _Objective) -> "Measure":
            return partial(self._cost, who, objective, measure(objective.function))

        first = 1 + self._restarts
        spread = self._box.spread_starts(first + self._checks + 1, repr(sorted(parameters.items())))
        starts = [self._box.shares(follower_start) if follower_start else spread[0], *spread[1:]]
        follower = Follower(
            cost("follower", self._followers_objective),
            [measure(each) for each in self.follower.constraints],
            self._tolerance,
            probes=starts[:2],
        )
        leader = _Leader(
            [cache(cost("leader", each)) for each in self._objectives.values()],
            [cache(measure(each)) for each in self.leader.constraints],
        )

        for start in starts[:first]:
            follower.descend(start)
        answer = leader.choose(follower)
        # The best on average need not be the best on any task, so there every result is checked.
        if answer is None or task is not None or self._is_best(*leader.rank(answer)):
            for start in starts[first:-1]:
                follower.descend(start)
            answer = leader.choose(follower)
        if answer is None:
            return {"status": "infeasible", "message": "The follower has no feasible answer."}

        excess, costs = leader.rank(answer)
        if self._is_best(excess, costs):
            with self._lock:
                kept = [each for each in self._best_costs if not _is_as_good(costs, each)]
                self._best_costs = [*kept, costs]
        objectives = zip(self._objectives.items(), costs, strict=True)
        limited = zip(self._metrics, leader.constraints, strict=True)
        return {
            "metrics": {name: each.signed(number) for (name, each), number in objectives}
            | {name: constraint(answer) for name, constraint in limited},
            "follower": {
                "parameters": self._box.values(answer),
                "value": self._followers_objective.signed(follower.cost(answer)),
            },
        }

    def _is_best(self, excess: float, costs: Costs) -> bool:
        return not (excess or any(_is_as_good(each, costs) for each in self._best_costs))

    def _cost(self, who: str, objective: _Objective, value: "Measure", answer: "Shares") -> float:
        with self._lock:
            self._calls[who] += 1
        return objective.signed(value(answer))


@dataclass(frozen=True)
class _Leader:
    """The leader's view of the follower's answers, at one of its own configurations."""

    costs: Sequence["Measure"]
    constraints: Sequence["Measure"]

    def rank(self, answer: "Shares") -> tuple[float, Costs]:
        """Lower is better: by how much the constraints are broken, and then each cost in turn."""
        excess = sum(max(each(answer), 0) for each in self.constraints)
        return excess, tuple(cost(answer) for cost in self.costs)

    def choose(self, follower: "Follower") -> "Shares | None":
        """Ties go the leader's way."""
        if not (tied := follower.best()):
            return None
        favourite = min(tied, key=self.rank)
        slid = follower.slide(favourite, self.costs[0], self.constraints)
        return min(favourite, slid, key=self.rank)


def _objectives(level: Level, default_name: str) -> dict[str, _Objective]:
    functions, maximize = level.function, level.maximize
    if not isinstance(functions, Mapping):
        functions = {default_name: functions}
    if not isinstance(maximize, Mapping):
        maximize = dict.fromkeys(functions, maximize)
    if not functions or maximize.keys() != functions.keys():
        raise ValueError(
            f"A level needs a function, and `maximize` must name each: the functions are "
            f"{list(functions)}, and it names {list(maximize)}."
        )
    return {
        name: _Objective(function, "maximize" if maximize[name] else "minimize")
        for name, function in functions.items()
    }


def _is_as_good(costs: Costs, others: Costs) -> bool:
    return all(map(operator.le, costs, others))
