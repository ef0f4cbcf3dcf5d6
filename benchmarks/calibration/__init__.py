"""Whether predictions are as sure as they say, and whether a plan sells noise as a gain."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.calibration import families
from benchmarks.calibration.families import Family
from benchmarks.calibration.plans import judge_plan
from benchmarks.methods.product import own_method
from benchmarks.playing import asked, new_study_name
from benchmarks.progress import tracked
from benchmarks.scope import Scope
from benchmarks.servers import Connect, servers
from benchmarks.tasks import problems
from benchmarks.topic import Topic
from nextbest.problems.orderings import flow_shop, tour
from nextbest_client import Client, Study

PAGE = report.DOCS / "uncertainty.md"
FRESH, STARTS = 25, 5
COVERAGE = (0.90, 0.99)
PLANS, PLAN_SEEDS = "calibration-plans", 40
MAX_FALSE_CLAIMS, MIN_TRUE_GAINS = 1 / 20, 9 / 10


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    evaluations: int
    seeds: int
    family: Callable[[int], Family]

    @property
    def key(self) -> str:
        return f"calibration-{self.name}"


def _discrete(name: str, title: str, evaluations: int, seeds: int = 8) -> Row:
    return Row(name, title, evaluations, seeds, partial(families.discrete, name))


def _continuous(name: str, title: str, evaluations: int) -> Row:
    return Row(name, title, evaluations, 10, partial(families.continuous, name))


_ON_AVERAGE = partial(families.with_tasks, problems.network, "average")
_PER_TASK = partial(families.with_tasks, problems.drawn, "per_task")
ROWS = [
    _discrete("network-12", "Network, 12 cells", 60, 12),
    _discrete("network-12-throughput", "Network, 12 cells, throughput", 60, 12),
    _discrete("network-12-noisy", "Network, 12 cells, noisy", 100),
    _discrete("network-63", "Network, 63 cells", 100, 6),
    Row("area-63", "63 cells, parts by area", 100, 6, partial(families.with_parts, 63, "area")),
    Row(
        "serving-63",
        "63 cells, by serving cell",
        100,
        6,
        partial(families.with_parts, 63, "serving"),
    ),
    Row("area-300", "300 cells, parts by area", 100, 4, partial(families.with_parts, 300, "area")),
    Row(
        "serving-300",
        "300 cells, by serving cell",
        100,
        4,
        partial(families.with_parts, 300, "serving"),
    ),
    Row("tasks-network", "Network, 12 cells, 5 tasks", 100, 8, _ON_AVERAGE),
    Row("tasks-drawn", "GP draws, 8 tasks", 80, 8, _PER_TASK),
    _discrete("binary-quadratic", "Binary quadratic", 40, 12),
    _discrete("pest-control", "Pest control", 120),
    _discrete("contamination", "Contamination", 120),
    _discrete("ising", "Ising grid", 120),
    _discrete("labs-50", "LABS-50", 120),
    _continuous("branin", "Branin", 40),
    _continuous("hartmann-6", "Hartmann-6", 80),
    _continuous("mixed", "Mixed", 80),
    Row("tour", "Tour of 30 cities", 100, 8, partial(families.ordering, tour)),
    Row("flow-shop", "Flow shop", 100, 8, partial(families.ordering, flow_shop)),
]


def run(scope: Scope, archive: Archive) -> None:
    with servers() as connect:
        if rows := scope.choose(ROWS):
            lines = [_coverage_line(connect, archive, row, scope) for row in rows]
            header = ["Problem", "Runs", "Evaluations", "Near", "Far", "Met", "`known`", "True R²"]
            is_whole = scope.is_full_size and rows == ROWS
            report.publish(PAGE, "calibration", [report.table(header, lines)], is_whole)
        if scope.includes(PLANS):
            report.publish(
                PAGE, "plans", [_plans_table(connect, archive, scope)], scope.is_full_size
            )


def _kept(archive: Archive, key: str, seed: int, setup: str, play: Callable[[], Any]) -> Any:
    return archive.run_once(own_method("nextbest", "Nextbest", play), key, seed, setup, play)


def _coverage_line(connect: Connect, archive: Archive, row: Row, scope: Scope) -> list[str]:
    def play(seed: int) -> list[dict[str, Any]]:
        return check_predictions(connect(), row.family(seed), seed, row.evaluations)

    runs = [
        _kept(archive, row.key, seed, f"for {row.evaluations}", partial(play, seed))
        for seed in tracked(row.key, scope.seeds(row.seeds))
    ]
    return [row.title, str(len(runs)), str(row.evaluations), *summarise(runs)]


def check_predictions(client: Client, family: Family, seed: int, most: int) -> list[dict[str, Any]]:
    """Half way and at the end: `known`, and the truth, mean and sd at fresh configurations."""
    objectives, rng = {"value": "maximize"}, np.random.default_rng(seed)
    study = client.create_study(
        new_study_name(), family.parameters, objectives, seed=seed, **family.fields
    )
    checks = []
    for trial in asked(study, most):
        value = family.value(trial.parameters, trial.task) + rng.normal(scale=family.noise_sd)
        trial.tell(value, parts=family.parts(trial.parameters) if family.parts else None)
        if trial.number in (most // 2, most):
            checks.append(_check(study, family, rng))
    return checks


def _check(study: Study, family: Family, rng: np.random.Generator) -> dict[str, Any]:
    trials, quality = study.trials(), study.insights().model
    if quality is None:
        raise RuntimeError(f"the model failed after {len(trials)} trials")
    best = sorted(trials, key=lambda trial: -(trial.metrics["value"] or 0.0))[:STARTS]
    tried, tasks = [trial.parameters for trial in trials], [trial.task for trial in trials]
    check: dict[str, Any] = {"known": quality.known, "near": [], "far": []}
    for where, found in (("near", check["near"]), ("far", check["far"])):
        while len(found) < FRESH:
            start, task = best[rng.integers(len(best))], tasks[rng.integers(len(tasks))]
            fresh = family.near(start.parameters, rng) if where == "near" else family.far(rng)
            if fresh not in tried:
                task = start.task if where == "near" else task
                if (predicted := study.predict(fresh, task=task)) is None:
                    raise RuntimeError(f"a prediction failed after {len(trials)} trials")
                expected = predicted["value"]
                found.append([family.value(fresh, task), expected.mean, expected.sd])
    return check


def summarise(runs: Sequence[Sequence[dict[str, Any]]]) -> list[str]:
    """The shares within two sd, whether both are on target, and the mean `known` and R²."""
    checks, shares = [check for run in runs for check in run], []
    for where in ("near", "far"):
        truth, mean, sd = np.concatenate([check[where] for check in checks]).T
        shares.append(float((abs(truth - mean) <= 2 * sd).mean()))
    far = np.array([check["far"] for check in checks])
    r_squared = 1 - np.square(far[..., 0] - far[..., 1]).mean(1) / far[..., 0].var(1)
    return [
        *(f"{share:.1%}" for share in shares),
        report.met(all(COVERAGE[0] <= share <= COVERAGE[1] for share in shares)),
        f"{np.mean([check['known'] for check in checks]):.2f}",
        f"{r_squared.clip(0).mean():.2f}",
    ]


def _plans_table(connect: Connect, archive: Archive, scope: Scope) -> str:
    lines = []
    for kind, is_short in ((k, s) for k in ("integers", "floats") for s in (False, True)):
        key = f"{PLANS}-{kind}-{'short' if is_short else 'optimal'}"

        def play(seed: int, kind: str = kind, is_short: bool = is_short) -> dict[str, bool]:
            return judge_plan(connect(), kind == "floats", is_short, seed)

        seeds = scope.seeds(PLAN_SEEDS)
        runs = [_kept(archive, key, seed, "", partial(play, seed)) for seed in tracked(key, seeds)]
        claims, gains = (sum(run[name] for run in runs) for name in ("claims", "gains"))
        live, target = "the optimum", f"at most {MAX_FALSE_CLAIMS:.0%} claim"
        is_met = claims <= MAX_FALSE_CLAIMS * len(runs)
        if is_short:
            live, target = "3 sd short", f"at least {MIN_TRUE_GAINS:.0%} gain"
            is_met = gains >= MIN_TRUE_GAINS * len(runs)
        lines.append(
            [kind, live, *map(str, (len(runs), claims, gains)), target, report.met(is_met)]
        )
    header = ["Parameters", "Live", "Runs", "Claim a gain", "Truly gain", "Target", "Met"]
    return report.table(header, lines)


TOPIC = Topic([*(row.key for row in ROWS), PLANS], run)
