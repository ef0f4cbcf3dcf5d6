"""Bilevel problems: the study chooses the leader's values, and SLSQP finds the follower's answer.

    seller = Level([real("price", 0, 2)], profit, maximize=True)
    problem = Bilevel(seller, Level([real("bought", 0, 5)], cost))
    study = problem.create_study(client, "prices")
    study.optimize(problem, trials=40)
    print(study.best(), problem.calls)

It needs SciPy, which the extra `bilevel` installs.
"""

import math
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from . import Client, Study, metric_limit

if TYPE_CHECKING:
    from ._follower import Follower, Measure, Shares

Function = Callable[[dict[str, Any], dict[str, float]], float]
"""Of the leader's values and the follower's, each by name."""

OBJECTIVE = "leader"


@dataclass(frozen=True)
class Level:
    """What the leader or the follower decides, and what it wants."""

    parameters: Sequence[Mapping[str, Any]]
    function: Function
    constraints: Sequence[Function] = ()
    """Each must be at most 0."""
    maximize: bool = False


@dataclass(frozen=True)
class Calls:
    """Of each level's function, those for ties and for finite differences included."""

    leader: int = 0
    follower: int = 0


class Bilevel:
    """The function to give to `Study.optimize`. Threads may share it.

    Args:
        leader: Its parameters are of any type. Its constraints become metric constraints.
        follower: Its parameters are continuous.
        restarts: Descents from random starts, besides the one from the trial's `follower_start`.
        checks: Further ones before a result is told as the best so far, or as infeasible. A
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
        self.leader, self.follower = leader, follower
        self._box = Box(follower.parameters)
        self._restarts, self._checks, self._tolerance = restarts, checks, tolerance
        self._metrics = {f"constraint_{n}": each for n, each in enumerate(leader.constraints, 1)}

        self._lock = threading.Lock()  # Guards everything below.
        self._calls = {"leader": 0, "follower": 0}
        self._lowest_cost = math.inf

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

        A constraint that is linear in the leader's values alone is best given here, as `linear`:
        then no trial breaks it.
        """
        return client.create_study(
            name,
            self.leader.parameters,
            {OBJECTIVE: "maximize" if self.leader.maximize else "minimize"},
            follower=self.follower.parameters,
            constraints=[*constraints, *(metric_limit(each, at_most=0) for each in self._metrics)],
            **fields,
        )

    def __call__(
        self, parameters: Mapping[str, Any], follower_start: Mapping[str, float] | None = None
    ) -> dict[str, Any]:
        """The tell for these values of the leader's."""
        from ._follower import Follower

        def measure(function: Function) -> "Measure":
            return lambda answer: float(function(dict(parameters), self._box.values(answer)))

        first = 1 + self._restarts
        spread = self._box.spread_starts(first + self._checks + 1, repr(sorted(parameters.items())))
        starts = [self._box.shares(follower_start) if follower_start else spread[0], *spread[1:]]
        follower = Follower(
            measure(partial(self._cost, "follower", self.follower)),
            [measure(each) for each in self.follower.constraints],
            self._tolerance,
            probes=starts[:2],
        )
        leader = _Leader(
            cache(measure(partial(self._cost, "leader", self.leader))),
            [cache(measure(each)) for each in self.leader.constraints],
        )

        for start in starts[:first]:
            follower.descend(start)
        answer = leader.choose(follower)
        if answer is None or leader.rank(answer) < (0, self._lowest_cost):
            for start in starts[first:-1]:
                follower.descend(start)
            answer = leader.choose(follower)
        if answer is None:
            return {"status": "infeasible", "message": "The follower has no feasible answer."}

        excess, cost = leader.rank(answer)
        with self._lock:
            self._lowest_cost = self._lowest_cost if excess else min(self._lowest_cost, cost)
        limited = zip(self._metrics, leader.constraints, strict=True)
        return {
            "metrics": {OBJECTIVE: _signed(self.leader, cost)} | {n: c(answer) for n, c in limited},
            "follower": {
                "parameters": self._box.values(answer),
                "value": _signed(self.follower, follower.cost(answer)),
            },
        }

    def _cost(self, who: str, level: Level, x: dict[str, Any], y: dict[str, float]) -> float:
        with self._lock:
            self._calls[who] += 1
        return _signed(level, level.function(x, y))


@dataclass(frozen=True)
class _Leader:
    """The leader's view of the follower's answers, at one of its own configurations."""

    cost: "Measure"
    constraints: Sequence["Measure"]

    def rank(self, answer: "Shares") -> tuple[float, float]:
        """Lower is better: by how much the constraints are broken, and then the cost."""
        return sum(max(each(answer), 0) for each in self.constraints), self.cost(answer)

    def choose(self, follower: "Follower") -> "Shares | None":
        """Ties go the leader's way."""
        if not (tied := follower.best()):
            return None
        favourite = min(tied, key=self.rank)
        return min(favourite, follower.slide(favourite, self.cost, self.constraints), key=self.rank)


def _signed(level: Level, number: float) -> float:
    """A value as a cost, or a cost as a value."""
    return -number if level.maximize else number
