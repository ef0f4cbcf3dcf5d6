"""The parts of the benchmark. Each prints its tables, and rewrites its own part of the page."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import report
from benchmarks.evaluations import comparison
from benchmarks.evaluations.comparison import Comparison
from benchmarks.evaluations.rows import ROWS, Row
from benchmarks.evaluations.thesis import PROTOCOLS
from benchmarks.regret import outcomes
from benchmarks.runner import Runner
from benchmarks.runs import Run
from benchmarks.scope import Scope
from benchmarks.servers import servers
from benchmarks.speed.scale import scale_table
from benchmarks.speed.timing import BATCHES, ROUNDS

OUR_PACKAGES = ("nextbest", "torch")
PEER_PACKAGES = ("optuna", "ax-platform", "smac")


@dataclass(frozen=True)
class Sections:
    """Runs are kept, so a section may be run row by row. The last one to end writes the page."""

    scope: Scope
    runner: Runner
    page: Path

    def peers(self) -> None:
        rows = self.scope.choose(ROWS)
        runs = [run for row in rows for run in row.peer_runs(self.scope)]
        self.runner.complete(runs)
        for run in runs:
            self.runner.archive.reference(run.setup.problem, run.seed)

    def evaluations(self) -> None:
        rows = self.scope.choose(ROWS)
        with servers() as connect:

            def runs_of(row: Row) -> list[Run]:
                return comparison.against_peers(row, self.scope, connect, self.runner.archive)

            self.runner.complete(run for row in rows for run in runs_of(row))
        is_whole = self._is_whole([run for row in ROWS for run in runs_of(row)])
        comparisons = self._compare(ROWS if is_whole else rows, runs_of)
        self._draw(comparisons, self.page.parent if is_whole else self.runner.archive.scratch)
        parts = [
            "![Mean regret on the 12-cell network](images/headline.png)",
            comparison.targets_table(comparisons),
            "![Mean regret on every problem](images/convergence.png)",
            *map(comparison.regret_table, comparisons),
            report.environment(*OUR_PACKAGES, *PEER_PACKAGES),
        ]
        report.publish(self.page, "evaluations", parts, is_whole)

    def ablation(self, algorithms: Sequence[Mapping[str, Any]]) -> None:
        rows = self.scope.choose(ROWS)
        with servers() as connect:

            def runs_of(row: Row) -> list[Run]:
                return comparison.against_variants(row, self.scope, connect, algorithms)

            self.runner.complete(run for row in rows for run in runs_of(row))
        print(*map(comparison.regret_table, self._compare(rows, runs_of)), sep="\n\n")

    def thesis(self) -> None:
        chosen = self.scope.choose(PROTOCOLS)
        with servers() as connect:
            runs = {protocol.key: protocol.runs(self.scope, connect) for protocol in PROTOCOLS}
            self.runner.complete(run for protocol in chosen for run in runs[protocol.key])
        is_whole = self._is_whole([run for each in runs.values() for run in each])
        tables = [
            protocol.table(outcomes(self.runner.archive, runs[protocol.key]))
            for protocol in (PROTOCOLS if is_whole else chosen)
        ]
        report.publish(self.page, "thesis", [*tables, report.environment(*OUR_PACKAGES)], is_whole)

    def scale(self) -> None:
        with servers() as connect:
            table = scale_table(connect(), self.scope.rounds(ROUNDS), self.scope.rounds(BATCHES))
        report.publish(
            self.page, "scale", [table, report.environment(*OUR_PACKAGES)], self.scope.is_full_size
        )

    def _is_whole(self, runs: Sequence[Run]) -> bool:
        return self.scope.is_full_size and not self.runner.missing(runs)

    def _compare(
        self, rows: Sequence[Row], runs_of: Callable[[Row], list[Run]]
    ) -> list[Comparison]:
        measured = [(row, outcomes(self.runner.archive, runs_of(row))) for row in rows]
        return [Comparison(row, ours, others) for row, (ours, *others) in measured]

    def _draw(self, comparisons: Sequence[Comparison], beside: Path) -> None:
        # Imported late: the tests run without matplotlib.
        from benchmarks.evaluations import plots

        plots.draw_headline(comparisons[0], beside / "images" / "headline.png")
        plots.draw_overview(comparisons, beside / "images" / "convergence.png")
        print(f"Drew the plots in {beside / 'images'}")
