"""The five methods of Raineri's thesis, under its two protocols, beside the figures it reports."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata

from benchmarks import report
from benchmarks.methods.product import Usage, product
from benchmarks.regret import Estimate, Outcome
from benchmarks.runs import Run, Setup
from benchmarks.scope import Scope
from benchmarks.servers import Connect

_EI = {"kernel": "rbf", "acquisition": "ei"}
_UCB = {"kernel": "rbf", "acquisition": "ucb", "beta": 1}
_GBO = {"name": "gbo", "refine": False, **_EI}


@dataclass(frozen=True)
class Entry:
    title: str
    algorithm: Mapping[str, Any]
    #: What the thesis reports for this method.
    reported: float


@dataclass(frozen=True)
class Protocol:
    key: str
    title: str
    setup: Setup
    seeds: int
    entries: Sequence[Entry]
    #: The name of the thesis's measure, in which less is better, and our figure for it.
    measure: str
    score: Callable[[Outcome], Estimate]
    digits: int

    def runs(self, scope: Scope, connect: Connect) -> list[Run]:
        methods = [
            product(connect, Usage(algorithm=entry.algorithm), entry.title)
            for entry in self.entries
        ]
        return [Run(self.setup, m, seed) for m in methods for seed in scope.seeds(self.seeds)]

    def table(self, outcomes: Sequence[Outcome]) -> str:
        scores = [self.score(outcome) for outcome in outcomes]
        their_places = rankdata([entry.reported for entry in self.entries], method="min").astype(
            int
        )
        our_places = rankdata([score.mean for score in scores], method="min").astype(int)
        lines = [
            [
                entry.title,
                f"{entry.reported:.{self.digits}f}",
                str(their_places[index]),
                f"{scores[index]:.{self.digits}f}",
                str(our_places[index]),
                f"{Estimate.of(outcome.final):.4f}",
                f"{outcome.matches} of {outcome.seeds}",
            ]
            for index, (entry, outcome) in enumerate(zip(self.entries, outcomes, strict=True))
        ]
        header = ["Method", f"Thesis: {self.measure}", "Place", f"Ours: {self.measure}", "Place"]
        header += ["Regret", "Best known matched"]
        return f"### {self.title}\n\n{report.table(header, lines)}"


PROTOCOLS = [
    Protocol(
        "thesis-quadratic",
        "Binary quadratic: 20 random evaluations, then 50 steps",
        Setup("binary-quadratic", 70, random_start=20),
        seeds=100,
        entries=[
            Entry("Naive BO", {"name": "naive-bo", **_EI}, 19),
            Entry("LSBO, diameter 1", {"name": "lsbo", "diameter": 1, **_UCB}, 1),
            Entry("LSBO, diameter 2", {"name": "lsbo", "diameter": 2, **_UCB}, 1),
            Entry("GBO, partially genetic", {**_GBO, "genetic_every": 10}, 6),
            Entry("GBO, all genetic", _GBO, 0),
        ],
        measure="misses in 100",
        score=lambda outcome: Estimate.of(np.where(outcome.final > 0, 100.0, 0.0)),
        digits=0,
    ),
    Protocol(
        "thesis-network",
        "Network, 12 cells: 100 random evaluations, then 400 steps",
        Setup("network-12", 500, random_start=100),
        seeds=5,
        entries=[
            Entry("Naive BO", {"name": "naive-bo", **_EI}, 0.00391),
            Entry("LSBO, diameter 1", {"name": "lsbo", "diameter": 1, **_UCB}, 0.00319),
            Entry("LSBO, diameter 2", {"name": "lsbo", "diameter": 2, **_EI}, 0.00205),
            Entry("GBO, partially genetic", {**_GBO, "genetic_every": 10}, 0.00229),
            Entry("GBO, all genetic", _GBO, 0.00157),
        ],
        measure="mean error",
        score=lambda outcome: Estimate.of(outcome.best_known - outcome.found),
        digits=5,
    ),
]
