"""The table `convolution`, searched with its rules stated and without them."""

import math
from functools import partial
from operator import getitem
from pathlib import Path

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive, fingerprint
from benchmarks.methods.local import LocalSearch
from benchmarks.methods.product import own_method
from benchmarks.progress import tracked
from benchmarks.real.tables import TABLES
from benchmarks.regret import Estimate
from benchmarks.scope import Scope
from benchmarks.topic import Topic
from nextbest_client import expression

PAGE = report.DOCS / "expressions.md"
KEY, SEEDS = "convolution-rules", 40
TABLE = next(table for table in TABLES if table.name == "convolution")
RULES = (
    "block_size_x * block_size_y <= 1024",
    "not {use_padding} or ({use_shmem} and block_size_x % 32 != 0)",
    "not {use_shmem} or "
    "(block_size_x * tile_size_x + 14) * (block_size_y * tile_size_y + 14) < 12288",
)
VARIANTS = {"With the rules": RULES, "Without them": ()}


def run(scope: Scope, archive: Archive) -> None:
    if not (path := next(scope.data.rglob(TABLE.file), None) if scope.data else None):
        print(f"Left out, as no folder given with --data holds it: {TABLE.file}")
        return
    seeds = scope.seeds(SEEDS)
    runs = [
        [_kept(path, seed, rules, archive) for rules in VARIANTS.values()]
        for seed in tracked(KEY, seeds)
    ]
    by_variant = np.array(runs).transpose(1, 2, 0)
    table = report.table(
        ["Study", "Rank", "Found the optimum", "Trials outside the table", "Kernel failed"],
        (
            [
                title,
                f"{np.exp(np.log(ranks).mean()):.1f}",
                f"{(ranks == 1).mean():.0%}",
                f"{outside.sum():,.0f} of {trials.sum():,.0f}",
                f"{failed.sum():,.0f}",
            ]
            for title, (ranks, outside, failed, trials) in zip(VARIANTS, by_variant, strict=True)
        ),
    )
    ratio = Estimate.of(np.log(by_variant[0, 0] / by_variant[1, 0]))
    share, low, high = np.exp(ratio.mean + (ratio.error or 0) * np.array([0, -2, 2]))
    heading = (
        f"{len(seeds)} seeds, up to {TABLE.evaluations} evaluations. With the rules, the rank is "
        f"{share:.2f} of that without ({low:.2f} to {high:.2f}, by two standard errors)."
    )
    report.publish(PAGE, "rules", [heading, table], scope.is_full_size)


def _kept(path: Path, seed: int, rules: tuple[str, ...], archive: Archive) -> list[float]:
    key = "with-rules" if rules else "without-rules"
    method = own_method(key, key, partial(_search, path, seed, rules))
    setup = f"{TABLE.evaluations} on {fingerprint(TABLE.problem(path, seed))} under {rules}"
    figures: list[float] = archive.run_once(method, KEY, seed, setup, method.start)
    return figures


def _search(path: Path, seed: int, rules: tuple[str, ...]) -> list[float]:
    """The best's rank; the trials that have no row, those whose row has no result, and all."""
    problem, rows = TABLE.problem(path, seed), TABLE.configurations(path)
    # The study has booleans for the switches, and each seed shuffles which way they are on.
    on = {name: f"({name} == {own[-1] == 1})" for name, own in problem.parameters.items()}
    constraints = [expression(rule.format_map(on)) for rule in rules]
    search = LocalSearch(problem, seed, {}, constraints=constraints)
    values, outside = list[float](), 0
    while len(values) < TABLE.evaluations and problem.best_known() not in values:
        levels = search.ask()
        values.append(problem.evaluate(levels))
        search.tell(levels, values[-1])
        outside += tuple(map(getitem, problem.parameters.values(), levels)) not in rows
    return [TABLE.rank(path, max(values)), outside, values.count(-math.inf) - outside, len(values)]


TOPIC = Topic([KEY], run)
