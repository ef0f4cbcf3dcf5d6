"""The comparisons with peers. A new problem, peer or target is one more entry here."""

from dataclasses import dataclass, field
from fractions import Fraction
from itertools import takewhile

from benchmarks.archive import Archive
from benchmarks.evaluations.targets import Target, level_or_ahead, matches_at_least, regret_at_most
from benchmarks.methods.base import Method
from benchmarks.methods.peers import AX, HILL_CLIMBING, OPTUNA_GP, OPTUNA_TPE, RANDOM_SEARCH, SMAC
from benchmarks.methods.product import Usage
from benchmarks.runs import Run, Setup
from benchmarks.scope import Scope

PEERS = (OPTUNA_GP, OPTUNA_TPE, HILL_CLIMBING, RANDOM_SEARCH)
COSTLY_SEEDS = 5


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    setup: Setup
    seeds: int
    targets: tuple[Target, ...]
    usage: Usage = field(default_factory=Usage)
    peers: tuple[Method, ...] = PEERS
    #: Those of the peers that take minutes for a run.
    costly: tuple[Method, ...] = ()

    def runs_of(self, method: Method, scope: Scope) -> list[Run]:
        seeds = scope.seeds(COSTLY_SEEDS if method in self.costly else self.seeds)
        return [Run(self.setup, method, seed) for seed in seeds]

    def peer_runs(self, scope: Scope) -> list[Run]:
        return [run for peer in self.peers for run in self.runs_of(peer, scope)]

    def affordable_peer_runs(self, scope: Scope, archive: Archive) -> list[Run]:
        """A costly peer takes part with its first seed, and as many more as are kept."""
        runs = []
        for peer in self.peers:
            first, *rest = self.runs_of(peer, scope)
            runs += [first, *(takewhile(archive.trace, rest) if peer in self.costly else rest)]
        return runs


def _rugged(problem: str, title: str) -> Row:
    return Row(
        problem,
        title,
        Setup(problem, 200),
        seeds=5,
        targets=(level_or_ahead,),
        costly=(OPTUNA_GP,),
    )


ROWS = [
    Row(
        "network-12",
        "Network, 12 cells",
        Setup("network-12", 60),
        seeds=20,
        targets=(
            regret_at_most(Fraction(1, 8)),
            regret_at_most(Fraction(1, 2), of=OPTUNA_GP),
            matches_at_least(Fraction(3, 4)),
        ),
        peers=(*PEERS, AX, SMAC),
        costly=(AX, SMAC),
    ),
    Row(
        "network-12-no-graph",
        "Network, 12 cells, no graph",
        Setup("network-12", 60),
        seeds=20,
        targets=(regret_at_most(Fraction(1, 2)),),
        usage=Usage(gives_graph=False),
        peers=(*PEERS, AX, SMAC),
        costly=(AX, SMAC),
    ),
    Row(
        "network-12-throughput",
        "Network, 12 cells, no graph, throughput",
        Setup("network-12-throughput", 60),
        seeds=20,
        targets=(regret_at_most(Fraction(1, 2)),),
        usage=Usage(gives_graph=False),
    ),
    Row(
        "network-12-async",
        "Network, 12 cells, 8 simulators",
        Setup("network-12", 100),
        seeds=20,
        targets=(regret_at_most(Fraction(1)),),
        usage=Usage(simulators=8),
    ),
    Row(
        "network-12-noisy",
        "Network, 12 cells, noisy",
        Setup("network-12-noisy", 100),
        seeds=20,
        targets=(regret_at_most(Fraction(2, 5)),),
    ),
    Row(
        "network-63",
        "Network, 63 cells",
        Setup("network-63", 200),
        seeds=5,
        targets=(regret_at_most(Fraction(1, 4)),),
        costly=(OPTUNA_GP,),
    ),
    Row(
        "binary-quadratic",
        "Binary quadratic",
        Setup("binary-quadratic", 70, random_start=20),
        seeds=100,
        targets=(matches_at_least(Fraction(1)),),
    ),
    _rugged("pest-control", "Pest control"),
    _rugged("contamination", "Contamination"),
    _rugged("labs-50", "LABS-50"),
    _rugged("ising", "Ising grid"),
]
