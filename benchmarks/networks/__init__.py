"""Whole networks tuned from their parts: regret, safe changes, and the cost of an ask."""

from dataclasses import dataclass

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.networks.runs import Case, Course
from benchmarks.progress import progress
from benchmarks.regret import Estimate, Floats
from benchmarks.scope import Scope
from benchmarks.servers import servers
from benchmarks.topic import Topic
from nextbest.problems.radio import Attribution

PAGE = report.DOCS / "networks.md"
TITLES = {"area": "by fixed area", "serving": "by serving cell", None: "none"}
MAX_GROWTH, MAX_BYTES = 15, 4 * 10**9


@dataclass(frozen=True)
class Row:
    key: str
    course: Course
    seeds: int
    #: The most regret for each kind of parts. A kind without a target is there for comparison.
    targets: dict[Attribution | None, float | None]


WHOLE = [
    Row("networks-63", Course(63), 5, {"area": 0.04, "serving": 0.07, None: None}),
    Row("networks-300", Course(300), 3, {"area": 0.07, "serving": 0.12}),
    Row("networks-1000", Course(1000), 1, {"area": 0.10, "serving": 0.15}),
]
SAFE = Row("networks-safe", Course(63, 60, 10), 5, {"area": 0.1, "serving": 0.1, None: None})
COST = Row("networks-cost", Course(100), 1, {})
ROWS = [*WHOLE, SAFE, COST]


def run(scope: Scope, archive: Archive) -> None:
    rows = scope.choose(ROWS)
    if whole := [row for row in WHOLE if row in rows]:
        lines = [line for row in whole for line in _regret_lines(row, scope, archive)]
        header = ["Cells", "Parts", "Networks", "After 50", "After 100", "Target", "Met"]
        is_whole = scope.is_full_size and whole == WHOLE
        report.publish(PAGE, "networks", [report.table(header, lines)], is_whole)
    if SAFE in rows:
        report.publish(PAGE, "safe-changes", [_safe_table(scope, archive)], scope.is_full_size)
    if COST in rows:
        parts = [_cost_table(scope, archive), report.environment("torch")]
        report.publish(PAGE, "cost", parts, scope.is_full_size)


def _regrets(row: Row, scope: Scope, archive: Archive) -> dict[Attribution | None, Floats]:
    """[seed, evaluation] for each kind of parts. A new server has a peak of memory of its own."""
    seeds, by_seed = scope.seeds(row.seeds), []
    with servers() as connect, progress(row.key, len(seeds)) as advance:
        for seed in seeds:
            case = Case(row.course, seed, archive)
            rewards = [case.run(connect, by)["rewards"] for by in row.targets]
            found = np.maximum.accumulate(rewards, axis=1)
            best, worst = max(case.scale[0], found.max()), case.scale[1]
            by_seed.append((best - found) / (best - worst))
            advance()
    return dict(zip(row.targets, np.stack(by_seed, 1), strict=True))


def _regret_lines(row: Row, scope: Scope, archive: Archive) -> list[list[str]]:
    lines = []
    for by, regrets in _regrets(row, scope, archive).items():
        halfway, final = (Estimate.of(regrets[:, at]) for at in (regrets.shape[1] // 2 - 1, -1))
        target = row.targets[by]
        judged = [f"{target:.2f}", report.met(final.mean <= target)] if target else ["", ""]
        label = [f"{row.course.cells:,}", TITLES[by], str(len(regrets))]
        lines.append([*label, f"{halfway:.3f}", f"{final:.3f}", *judged])
    return lines


def _safe_table(scope: Scope, archive: Archive) -> str:
    lines = []
    for by, regrets in _regrets(SAFE, scope, archive).items():
        gains, target = 1 - regrets, SAFE.targets[by]
        halfway, final = (Estimate.of(gains[:, at]) for at in (gains.shape[1] // 2 - 1, -1))
        judged = [f"{1 - target:.0%}", report.met(final.mean >= 1 - target)] if target else ["", ""]
        shares = [f"{halfway:.1%}", f"{final:.1%}", f"{gains[:, -1].min():.1%}"]
        lines.append([TITLES[by], str(len(gains)), *shares, *judged])
    header = ["Parts", "Networks", "After 30", "After 60", "Worst network", "Target", "Met"]
    return report.table(header, lines)


def _cost_table(scope: Scope, archive: Archive) -> str:
    runs = []
    for course in (COST.course, WHOLE[-1].course):
        with servers() as connect:
            runs.append(Case(course, scope.seeds(1)[0], archive).run(connect, "serving"))
    lines = []
    for title, key in [("Mean ask", "seconds"), ("Its processor time", "cpu_seconds")]:
        small, large = (each[key] for each in runs)
        judged = [f"at most {MAX_GROWTH} times", report.met(large <= MAX_GROWTH * small)]
        lines.append(
            [title, *map(report.milliseconds, (small, large)), f"{large / small:.1f}", *judged]
        )
    small, large = (each["peak_bytes"] for each in runs)
    sizes = [f"{small / 1e6:,.0f} MB", f"{large / 1e6:,.0f} MB", f"{large / small:.1f}"]
    judged = [f"under {MAX_BYTES / 1e6:,.0f} MB", report.met(large < MAX_BYTES)]
    lines.append(["Worker's peak memory", *sizes, *judged])
    return report.table(["What", "100 cells", "1,000 cells", "Ratio", "Target", "Met"], lines)


TOPIC = Topic([row.key for row in ROWS], run)
