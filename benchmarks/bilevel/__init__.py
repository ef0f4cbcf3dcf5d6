"""TP1 to TP10 with a fixed number of leader calls, beside the figures of Kieffer et al."""

import math
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from statistics import fmean, median

import nextbest_client
from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.bilevel.runs import Run, play
from benchmarks.methods.product import optimizer_version, source_hash
from benchmarks.progress import tracked
from benchmarks.scope import Scope
from benchmarks.servers import Connect, servers
from benchmarks.topic import Topic
from nextbest.problems.bilevel import TP

PAGE = report.DOCS / "bilevel.md"
SEEDS = 10
GAP_HEADER = [
    "Problem",
    "Leader calls",
    "Paper's",
    "Median gap",
    "Worst gap",
    "Tolerance",
    "Within",
]
CALLS_HEADER = ["Problem", "In all", "Paper's", "One descent, cold", "One descent, warm", "Saved"]


@dataclass(frozen=True)
class Row:
    key: str
    leader_calls: int
    """Chosen on the tuning seeds."""
    paper_calls: tuple[int, int]
    """The paper's means, for the leader and for the follower."""

    @property
    def tolerance(self) -> float:
        return max(0.01, abs(TP[self.key].optimum) / 1000)


ROWS = [
    Row("tp1", 15, (211, 1559)),
    Row("tp2", 35, (35, 383)),
    Row("tp3", 30, (90, 1129)),
    Row("tp4", 60, (17, 335)),
    Row("tp5", 55, (57, 320)),
    Row("tp6", 20, (12, 182)),
    Row("tp7", 25, (73, 320)),
    Row("tp8", 35, (38, 414)),
    Row("tp9", 20, (17, 396)),
    Row("tp10", 20, (21, 974)),
]


def run(scope: Scope, archive: Archive) -> None:
    rows, seeds = scope.choose(ROWS), scope.seeds(SEEDS)
    with servers() as connect:
        runs = {
            row: [_kept(archive, connect, row, seed) for seed in tracked(row.key, seeds)]
            for row in rows
        }
    solved = sum(median(_gaps(own)) <= row.tolerance for row, own in runs.items())
    parts = [
        report.table(GAP_HEADER, [_gap_line(row, own) for row, own in runs.items()]),
        f"The median run is within the tolerance on {solved} of {len(rows)} problems, with "
        f"{sum(row.leader_calls for row in rows)} leader calls in all "
        f"(the paper: {sum(row.paper_calls[0] for row in rows)}). Follower calls in a mean run:",
        report.table(CALLS_HEADER, [_calls_line(row, own) for row, own in runs.items()]),
        report.environment("nextbest", "torch", "scipy"),
    ]
    report.publish(PAGE, "bilevel", parts, scope.is_full_size and rows == ROWS)


def _kept(archive: Archive, connect: Connect, row: Row, seed: int) -> Run:
    def compute() -> dict[str, object]:
        return asdict(play(connect(), TP[row.key], row.leader_calls, seed))

    version = f"{_version()} for {row.leader_calls}"
    return Run(**archive.once(f"{row.key}/nextbest", seed, version, compute, lasting=False))


@cache
def _version() -> str:
    folders = Path(nextbest_client.__file__).parent, Path(__file__).parent
    return " ".join([optimizer_version(), *map(source_hash, folders)])


def _gaps(runs: list[Run]) -> list[float]:
    return [math.inf if each.gap is None else each.gap for each in runs]


def _gap_line(row: Row, runs: list[Run]) -> list[str]:
    gaps = _gaps(runs)
    return [
        row.key.upper(),
        str(row.leader_calls),
        str(row.paper_calls[0]),
        *(f"{gap:.1e}" if gap < math.inf else "unverified" for gap in (median(gaps), max(gaps))),
        f"{row.tolerance:.3g}",
        f"{sum(gap <= row.tolerance for gap in gaps)} of {len(gaps)}",
    ]


def _calls_line(row: Row, runs: list[Run]) -> list[str]:
    cold, warm = fmean(each.cold_calls for each in runs), fmean(each.warm_calls for each in runs)
    counts = fmean(each.follower_calls for each in runs), row.paper_calls[1], cold, warm
    return [row.key.upper(), *(f"{count:,.0f}" for count in counts), f"{1 - warm / cold:.0%}"]


TOPIC = Topic([row.key for row in ROWS], run)
