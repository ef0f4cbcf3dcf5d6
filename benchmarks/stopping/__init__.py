"""How often the advice to stop is right, and how many evaluations it saves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import mean
from typing import Any

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.methods.product import optimizer_version
from benchmarks.progress import progress
from benchmarks.scope import Scope
from benchmarks.servers import Connect, servers
from benchmarks.stopping.runs import Case, continuous, discrete, follow_advice, network_with_parts
from benchmarks.topic import Topic

PAGE = report.DOCS / "insights.md"
GOOD_REGRET = 0.02
HEADER = [
    "Problem",
    "Runs",
    "At most",
    "Said stop",
    f"Of those, within {GOOD_REGRET}",
    "Worst regret at a stop",
    "Evaluations saved",
    "Mean regret of the rest",
]


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    case: Callable[[Archive, int], Case]
    #: What would be spent without the advice.
    evaluations: int
    seeds: int


def _row(problem: str, title: str, evaluations: int, seeds: int) -> Row:
    case = partial(continuous if problem in ("branin", "hartmann-6") else discrete, problem)
    return Row(f"stopping-{problem}", title, case, evaluations, seeds)


ROWS = [
    _row("network-12", "Network, 12 cells", 100, 20),
    _row("network-12-throughput", "Network, 12 cells, throughput", 100, 5),
    _row("network-12-noisy", "Network, 12 cells, noisy", 100, 2),
    Row("stopping-parts", "Network, 63 cells, parts", network_with_parts, 200, 2),
    _row("binary-quadratic", "Binary quadratic", 100, 5),
    _row("branin", "Branin", 100, 3),
    _row("hartmann-6", "Hartmann-6", 100, 5),
    _row("pest-control", "Pest control", 200, 2),
    _row("contamination", "Contamination", 200, 2),
    _row("ising", "Ising grid", 200, 2),
    _row("labs-50", "LABS-50", 200, 1),
]


def run(scope: Scope, archive: Archive) -> None:
    if not (rows := scope.choose(ROWS)):
        return
    lines, everything = [], []
    total = sum(len(scope.seeds(row.seeds)) for row in rows)
    with servers() as connect, progress("Stopping", total) as advance:
        for row in rows:
            runs, version = [], f"{optimizer_version()} for {row.evaluations}"
            for seed in scope.seeds(row.seeds):
                play = partial(_play, connect, archive, row, seed)
                kept = archive.once(f"{row.key}/nextbest", seed, version, play, lasting=False)
                runs.append(kept | {"most": row.evaluations})
                advance()
            lines.append([row.title, str(len(runs)), str(row.evaluations), *summarise(runs)])
            everything += runs
    lines.append(["All", str(len(everything)), "", *summarise(everything)])
    is_whole = scope.is_full_size and rows == ROWS
    report.publish(PAGE, "stopping", [report.table(HEADER, lines)], is_whole)


def _play(connect: Connect, archive: Archive, row: Row, seed: int) -> dict[str, Any]:
    return follow_advice(connect(), row.case(archive, seed), seed, row.evaluations)


def summarise(runs: Sequence[dict[str, Any]]) -> list[str]:
    """A run that is never told to stop saves nothing, and counts in the mean saving."""
    stops = [run["regret"] for run in runs if run["stopped"]]
    others = [run["regret"] for run in runs if not run["stopped"]]
    saved = mean(run["most"] - run["evaluations"] for run in runs)
    return [
        str(len(stops)),
        str(sum(regret <= GOOD_REGRET for regret in stops)) if stops else "",
        f"{max(stops):.3f}" if stops else "",
        f"{saved:.0f} ({saved / mean(run['most'] for run in runs):.0%})",
        f"{mean(others):.3f}" if others else "",
    ]


TOPIC = Topic([row.key for row in ROWS], run)
