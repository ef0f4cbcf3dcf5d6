"""The default against its peers, and against other settings of its own: runs and tables."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.evaluations.rows import Row
from benchmarks.methods.product import product
from benchmarks.regret import Estimate, Outcome, Pairing
from benchmarks.runs import RECOMMEND_EVERY, Run
from benchmarks.scope import Scope
from benchmarks.servers import Connect


@dataclass(frozen=True)
class Comparison:
    row: Row
    ours: Outcome
    others: Sequence[Outcome]


def against_peers(row: Row, scope: Scope, connect: Connect, archive: Archive) -> list[Run]:
    ours = row.runs_of(product(connect, row.usage), scope)
    return ours + row.affordable_peer_runs(scope, archive)


def against_variants(
    row: Row, scope: Scope, connect: Connect, algorithms: Sequence[Mapping[str, Any]]
) -> list[Run]:
    variants = [
        product(connect, replace(row.usage, algorithm=algorithm), f"`{json.dumps(algorithm)}`")
        for algorithm in algorithms
    ]
    methods = [product(connect, row.usage), *variants]
    return [run for method in methods for run in row.runs_of(method, scope)]


def targets_table(comparisons: Sequence[Comparison]) -> str:
    lines = []
    for comparison in comparisons:
        row = comparison.row
        for target in row.targets:
            verdict = target(comparison.ours, comparison.others)
            judged = [verdict.target, verdict.measured, report.met(verdict.is_met)]
            lines.append([row.title, str(row.setup.evaluations), *judged])
    return report.table(["Problem", "Evaluations", "Target", "Measured", "Met"], lines)


def regret_table(comparison: Comparison) -> str:
    ours, evaluations = comparison.ours, comparison.row.setup.evaluations
    midway = max(1, evaluations // 2 // RECOMMEND_EVERY * RECOMMEND_EVERY)

    def line(outcome: Outcome) -> list[str]:
        pairing = Pairing.of(ours, outcome)
        share = f"{pairing.share:.3f}" if pairing.theirs.any() else ""
        against = [share, f"{pairing.difference:+.4f}, {pairing.standing}"]
        return [
            outcome.method.title,
            str(outcome.seeds),
            f"{Estimate.of(outcome.regret[:, midway - 1]):.4f}",
            f"{Estimate.of(outcome.final):.4f}",
            f"{outcome.found.mean():.4f}",
            str(outcome.matches),
            *(["", ""] if outcome is ours else against),
        ]

    header = ["Method", "Seeds", f"After {midway}", f"After {evaluations}", "Value found"]
    header += ["Best known matched", "Ours as a share", "Ours minus theirs"]
    table = report.table(header, map(line, [ours, *comparison.others]))
    return f"### {comparison.row.title}\n\n{table}"
