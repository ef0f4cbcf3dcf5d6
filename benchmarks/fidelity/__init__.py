"""A cheap simulator beside the accurate one, against the accurate one alone at the same cost."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.fidelity import problems
from benchmarks.fidelity.problems import Simulators
from benchmarks.fidelity.runs import play
from benchmarks.methods.product import own_method
from benchmarks.progress import tracked
from benchmarks.regret import Estimate, Floats, Pairing
from benchmarks.scope import Scope
from benchmarks.topic import Topic

PAGE = report.DOCS / "fidelity.md"
FINE, USUAL = (30, 95), (90, 285)
"""The pixels of the accurate simulator, and those of one with a tenth as many."""


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    #: Of a seed, or of `file` and a seed.
    problem: Callable[..., Simulators]
    seeds: int
    #: The most regret, as a share of that of the accurate simulator alone.
    target: float | None = None
    costs: tuple[int, ...] = (15, 30)
    file: str | None = None

    @property
    def key(self) -> str:
        return f"fidelity-{self.name}"


def _networks(cells: int, seeds: int) -> list[Row]:
    title, network = f"{cells} cells", partial(problems.network, cells)
    return [
        Row(f"{cells}", f"{title}, 30 m and 95 m", partial(network, FINE, True), seeds, 0.5),
        Row(
            f"{cells}-rough", f"{title}, 90 m and 285 m", partial(network, USUAL, True), seeds, 0.5
        ),
        Row(
            f"{cells}-unrelated", f"{title}, unrelated", partial(network, USUAL, False), seeds, 1.25
        ),
    ]


ROWS = [
    *_networks(12, 12),
    *_networks(63, 5),
    Row("guarded", "21 guarded cells", partial(problems.guarded, 21, (45, 142)), 3),
    Row("hartmann", "Hartmann, 6 parameters", problems.hartmann_6, 6),
    Row(
        "convolution",
        "`convolution`",
        problems.convolution,
        6,
        None,
        (20, 40),
        "convolution.csv.gz",
    ),
]
ALONE = own_method("alone", "Accurate alone", partial(play, alone=True))
TOGETHER = own_method("together", "With cheap ones", partial(play, alone=False))
HEADER = ["Problem", "Seeds", "Cost", "Cheap trials", TOGETHER.title, ALONE.title]


def run(scope: Scope, archive: Archive) -> None:
    rows, lines = [], []
    for row in scope.choose(ROWS):
        path = next(scope.data.rglob(row.file), None) if row.file and scope.data else None
        if row.file and not path:
            print(f"Left out, as no folder given with --data holds it: {row.file}")
            continue
        rows.append(row)
        seeds = tracked(row.key, scope.seeds(row.seeds))
        lines += _lines(row, np.stack([_played(archive, row, seed, path) for seed in seeds], 2))
    table = report.table([*HEADER, "Share", "Target", "Met"], lines)
    report.publish(PAGE, "fidelity", [table], scope.is_full_size and rows == ROWS)


def _played(archive: Archive, row: Row, seed: int, path: Path | None) -> Floats:
    """(costs, 3) the regret with the cheap simulators and without, and their count of trials."""
    problem = row.problem(path, seed) if path else row.problem(seed)
    version = problem.fingerprint
    best, guess = archive.once(
        f"{row.key}/reference", seed, version, problem.reference, lasting=True
    )
    (ours, cheap), (theirs, _) = (
        np.transpose(
            archive.run_once(
                method,
                row.key,
                seed,
                f"on {version} at {row.costs}",
                partial(method.start, problem, seed, row.costs),
            )
        )
        for method in (TOGETHER, ALONE)
    )
    # A study that beats the long search has found the best that is known.
    best = max(best, *ours, *theirs)
    return np.column_stack(
        [(best - ours) / (best - guess), (best - theirs) / (best - guess), cheap]
    )


def _lines(row: Row, played: Floats) -> list[list[str]]:
    """From (costs, 3, seeds)."""
    lines = []
    for cost, (ours, theirs, cheap) in zip(row.costs, played, strict=True):
        share, target = Pairing(ours, theirs).share, row.target
        verdict = [f"≤ {target:g}", report.met(share <= target)] if target else ["", ""]
        counts = [str(len(ours)), str(cost), f"{cheap.mean():.0f}"]
        regrets = [f"{Estimate.of(each):.3f}" for each in (ours, theirs)]
        lines.append([row.title, *counts, *regrets, f"{share:.2f}", *verdict])
    return lines


TOPIC = Topic([row.key for row in ROWS], run)
