"""The lowest costs as tables: against hill climbing, and against the paper."""

from collections.abc import Mapping
from dataclasses import dataclass

from benchmarks import report
from benchmarks.permutations.rows import Row
from benchmarks.regret import Estimate, Floats, Pairing


@dataclass(frozen=True)
class Result:
    row: Row
    #: The lowest cost of each run, and the method's title, by its key.
    costs: Mapping[str, Floats]
    titles: Mapping[str, str]

    def show(self, cost: Estimate | float, sign: str = "") -> str:
        return format(cost, f"{sign},.{1 if self.costs['random'].mean() < 100 else 0}f")

    def mean(self, key: str) -> str:
        return self.show(Estimate.of(self.costs[key]))


def against_climbing(results: list[Result]) -> str:
    def line(result: Result) -> list[str]:
        row, ours = result.row, result.costs["nextbest"]
        pairing = Pairing(ours, result.costs["climb"])
        target, is_met = "ahead", pairing.standing == "ahead"
        if row.target is not None:
            target += f", ≤ {result.show(row.target)}"
            is_met &= bool(ours.mean() <= row.target)
        means = map(result.mean, ["nextbest", "climb", "genetic", "random"])
        lead = result.show(pairing.difference, "+")
        return [row.key, str(len(ours)), *means, lead, target, report.met(is_met)]

    methods = ["Nextbest", "Hill climbing", "Genetic", "Random", "Nextbest less climbing"]
    return report.table(["Problem", "Runs", *methods, "Target", "Met"], map(line, results))


def against_paper(results: list[Result]) -> str:
    """For each of the paper's problems, its methods in the order that they reach here."""
    lines = []
    for result in results:
        paper, costs = result.row.paper, result.costs
        theirs = sorted(paper, key=paper.__getitem__)
        ours = sorted(paper, key=lambda key: result.costs[key].mean())
        for place, key in enumerate(ours, 1):
            here = [str(len(costs[key])), result.mean(key), str(place)]
            there = [result.show(paper[key]), str(theirs.index(key) + 1)]
            lines.append([result.row.key if place == 1 else "", result.titles[key], *here, *there])
    header = ["Problem", "Method", "Runs", "Cost", "Place", "Paper's cost", "Paper's place"]
    return report.table(header, lines)
