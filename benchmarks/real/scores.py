"""Ranks and regrets as tables."""

from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks import report
from benchmarks.real.rows import HELD_OUT, Row
from benchmarks.regret import Estimate, Floats, Pairing

Scores = Mapping[str, Floats]
"""For each seed, by the method's title. Ours is the first."""

MIN_SEEDS = 10
"""One run's rank is off by a factor of about four, so a peer with fewer is shown, but no rival."""
PUBLISHED = {"EDBO, as published": (91.6, 97.5, 99.8), "Chemists, as published": (88.4, 92.9, 94.2)}


def ranks_table(rows: Sequence[tuple[Row, Scores]]) -> str:
    """Geometric means, of each table and of groups of tables."""
    logs = [{title: Estimate.of(np.log(own)) for title, own in s.items()} for _, s in rows]
    titles = [title for title in logs[0] if all(title in own for own in logs)]
    seeds = {title: min(len(scores[title]) for _, scores in rows) for title in titles}
    rivals = [title for title in titles[1:] if seeds[title] >= min(MIN_SEEDS, seeds[titles[0]])]

    def line(name: str, own: Sequence[Mapping[str, Estimate]]) -> list[str]:
        means = {title: np.mean([each[title].mean for each in own]) for title in titles}
        best = min(rivals, key=means.__getitem__)
        errors = [each[title].error or 0 for each in own for title in (titles[0], best)]
        share = np.exp(means[titles[0]] - means[best])
        within = np.exp(2 * np.linalg.norm(errors) / len(own))
        shown = f"{share:.2f} ({share / within:.2f} to {share * within:.2f})"
        return [name, *(f"{np.exp(means[title]):,.1f}" for title in titles), shown]

    held = [row.key in HELD_OUT for row, _ in rows]
    groups = {
        "Those tuned on": [own for own, is_held in zip(logs, held, strict=True) if not is_held],
        "Those held out": [own for own, is_held in zip(logs, held, strict=True) if is_held],
        "All": logs,
    }
    lines = [
        line(f"{r.title}, {r.evaluations}", [own]) for (r, _), own in zip(rows, logs, strict=True)
    ]
    lines += [line(f"**{name}**", own) for name, own in groups.items() if own]
    lines.append(["Seeds", *map(str, seeds.values()), ""])
    return report.table(["Rank: table, evaluations", *titles, "Share of the best peer's"], lines)


def regrets_table(rows: Sequence[tuple[Row, Scores]]) -> str:
    titles, lines = list(rows[0][1]), []
    for row, scores in rows:
        ours, *peers = (scores[title] for title in titles)
        pairings = (Pairing(ours[: len(theirs)], theirs[: len(ours)]) for theirs in peers)
        closest = max(pairings, key=lambda pairing: pairing.share)
        regrets = [f"{Estimate.of(scores[title]):.3f} ({len(scores[title])})" for title in titles]
        shown = f"{closest.share:.2f}, {closest.standing}"
        lines.append([f"{row.title}, {row.evaluations}", *regrets, shown])
    header = ["Regret (seeds): problem, evaluations", *titles, "Share of the best peer's"]
    return report.table(header, lines)


def batches_table(marks: Sequence[int], yields: Floats) -> str:
    """From (seeds, marks) best yields."""
    ours = [f"Nextbest, {len(yields)} seeds", *(f"{Estimate.of(own):.1f}" for own in yields.T)]
    theirs = [[title, *map(str, own)] for title, own in PUBLISHED.items()]
    header = ["Best yield: `arylation` in batches of 5", *(f"After {mark}" for mark in marks)]
    return report.table(header, [ours, *theirs])
