"""The problems, and what to compare the results with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.permutations.baselines import Move, insert, reverse, swap
from nextbest.problems.orderings import Ordering, flow_shop, hamming_cone, swap_cone, tour
from nextbest.problems.qaplib import read_qaplib

RUNS, CLOSE_RUNS = 20, 50
"""The second is for problems on which single runs vary by more than the lead over hill climbing."""


@dataclass(frozen=True)
class Row:
    key: str
    #: Gives a problem for each seed. None stands for the QAPLIB file that the key names.
    generate: Callable[[int], Ordering] | None
    #: The one that suits the problem, for hill climbing.
    move: Move = swap
    #: The mean cost to reach, besides being ahead of hill climbing.
    target: float | None = None
    #: Mean costs from table 1 of Moraglio, Kim and Yoon, by the keys of methods.
    paper: Mapping[str, float] = field(default_factory=dict)
    runs: int = RUNS

    def problem(self, seed: int, qaplib: Path | None) -> Ordering:
        if self.generate:
            return self.generate(seed)
        assert qaplib is not None
        return read_qaplib(qaplib / f"{self.key}.dat")


def _paper(*means: float) -> dict[str, float]:
    return dict(zip(["rbfn-hamming", "genetic", "rbfn-swap", "random"], means, strict=True))


ASSIGNMENTS = [
    Row("nug30", None, target=7_000, paper=_paper(7_500, 7_558, 7_564, 7_618)),
    Row(
        "tho30",
        None,
        target=176_000,
        paper=_paper(193_415, 194_390, 195_232, 196_663),
        runs=CLOSE_RUNS,
    ),
    # The paper's copy of it has a fifth of QAPLIB's costs, so its figures are multiplied by 5.
    Row(
        "kra32",
        None,
        target=108_000,
        paper=_paper(120_472, 123_125, 124_170, 125_040),
        runs=CLOSE_RUNS,
    ),
]
SEQUENCES = [
    Row("tour-30", tour, reverse),
    Row("flow-shop-20", flow_shop, insert, runs=CLOSE_RUNS),
]
UNIMODAL = [
    Row("unih30", hamming_cone, paper=_paper(20.84, 25.04, 25.18, 25.80)),
    Row("unis30", swap_cone, paper=_paper(18.48, 20.91, 21.04, 21.66)),
]
