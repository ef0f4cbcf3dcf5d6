"""Whether a change has lost anything: every family against its frozen results, seed by seed.

A *gain* is the true value of what a study ends on, less that of a random guess. These runs are on
tuning seeds, so that looking often spoils no published figure.
"""

import json
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks import archive
from benchmarks.cases import Case, networks, tasks
from benchmarks.cases.catalogue import continuous, discrete, ordering
from benchmarks.cases.fronts import hypervolume
from benchmarks.methods.local_study import LocalStudy, local_study
from benchmarks.rows import Figure, Method, Options, Row, Runs, ours
from benchmarks.sections.calibration import with_parts
from benchmarks.sections.fronts import network_front, randoms_of
from nextbest.problems.catalogue import FIRST_TUNING_SEED
from nextbest.problems.continuous import FUNCTIONS
from nextbest.problems.orderings import flow_shop, tour
from nextbest.problems.radio import Attribution
from nextbest_client import metric_limit

RANDOM_SAMPLES, NOISE_STREAM, FINEST = 100, 7, 1e-9
FIGURES = [Figure("Gain", lambda run: run.value, ".4g", higher_is_better=True)]


def rows(options: Options) -> list[Row]:
    path = archive.COMMITTED / "frozen.json"

    def frozen() -> dict[str, list[float]]:
        kept: dict[str, list[float]] = json.loads(path.read_text(encoding="utf-8"))
        return kept

    def row(key: str, seeds: int, evaluations: int, gain: Callable[[int, int], float]) -> Row:
        def before(seed: int, _: int) -> float | None:
            return dict(enumerate(frozen().get(key, ()), FIRST_TUNING_SEED)).get(seed)

        def freeze(runs: Runs, _: bool) -> None:
            gains = frozen() | {key: [run.value for run in next(iter(runs.values()))]}
            lines = (f'"{name}": {json.dumps(own)}' for name, own in gains.items())
            path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")

        methods = [
            ours(lambda *run: float(f"{gain(*run):.6g}")),
            Method("frozen", "Frozen", before, is_kept=False),
        ]
        afterwards = freeze if options.freeze else None
        return Row(
            f"frozen-{key}",
            seeds,
            evaluations,
            methods,
            FIGURES,
            first_seed=FIRST_TUNING_SEED,
            afterwards=afterwards,
        )

    def plain(
        key: str, seeds: int, evaluations: int, build: Callable[[int], Case], **usage: Any
    ) -> Row:
        return row(key, seeds, evaluations, partial(_gain, build, **usage))

    def named(name: str, seeds: int, evaluations: int) -> Row:
        return plain(name, seeds, evaluations, partial(discrete, name))

    def digits(name: str, seeds: int, evaluations: int) -> Row:
        return row(name, seeds, evaluations, partial(_digits, name))

    twelve = partial(discrete, "network-12")
    return [
        named("network-12", 100, 60),
        plain("no-graph", 40, 60, twelve, graph=None),
        plain("throughput", 40, 60, partial(discrete, "network-12-throughput"), graph=None),
        plain("batches", 40, 64, twelve, batch=8),
        named("network-12-noisy", 30, 100),
        named("network-63", 16, 120),
        named("binary-quadratic", 40, 40),
        *(named(name, 10, 120) for name in ("pest-control", "contamination", "labs-50", "ising")),
        digits("branin", 10, 50),
        digits("hartmann-6", 10, 80),
        digits("mixed", 10, 80),
        digits("hartmann-6-in-50", 20, 80),
        plain("tour", 5, 100, partial(ordering, tour)),
        plain("flow-shop", 5, 100, partial(ordering, flow_shop)),
        plain("parts-63-area", 8, 100, partial(with_parts, 63, "area")),
        plain("parts-63-serving", 8, 100, partial(with_parts, 63, "serving")),
        plain("parts-300-area", 3, 60, partial(with_parts, 300, "area")),
        plain("parts-300-serving", 3, 60, partial(with_parts, 300, "serving")),
        plain("average", 30, 70, lambda seed: tasks.network(seed).case("average")),
        plain("per-task", 50, 50, lambda seed: tasks.drawn(seed).case("per_task")),
        row("front", 10, 60, _hypervolume),
        row("limit", 20, 50, _limited),
        row("warm-12", 20, 25, partial(_warm, 12, None)),
        row("warm-63-parts", 5, 30, partial(_warm, 63, "serving")),
    ]


def _played(case: Case, seed: int, evaluations: int, batch: int = 1, **fields: Any) -> LocalStudy:
    study = local_study(case, seed, **fields)
    list(case.play(study, evaluations, batch, np.random.default_rng(seed + NOISE_STREAM)))
    return study


def _gain(build: Callable[[int], Case], seed: int, evaluations: int, **usage: Any) -> float:
    """With tasks, of their weighted mean."""
    case, rng = build(seed), np.random.default_rng(0)
    best = _played(case, seed, evaluations, **usage).best()
    items = case.spec.get("tasks", {"items": [{"name": None, "weight": 1}]})["items"]
    samples, gain = [case.sample(rng) for _ in range(RANDOM_SAMPLES)], 0.0
    for place, item in enumerate(items):
        guess = np.mean([case.value(each, item["name"]) for each in samples])
        gain += item["weight"] * (case.value(best[place % len(best)][0], item["name"]) - guess)
    return gain


def _digits(name: str, seed: int, evaluations: int) -> float:
    """Minus the decimal logarithm of the distance from the optimum."""
    case = continuous(name, seed)
    (best,) = _played(case, seed, evaluations).best()
    return -math.log10(FINEST - case.value(*best) - FUNCTIONS[name](seed).minimum)


def _warm(cells: int, by: Attribution | None, seed: int, evaluations: int) -> float:
    """The earlier study has twice as many."""
    network = networks.network_of(seed, 63, cells)
    source = _played(networks.tilts(network, by), seed, 2 * evaluations)
    later = networks.tilts(networks.next_month(network, seed), by)
    return _gain(lambda _: later, seed + 1, evaluations, source=source)


def _hypervolume(seed: int, evaluations: int) -> float:
    best = _played(case := network_front(seed), seed, evaluations).best()
    results = [[*case.simulate(*each)["metrics"].values()] for each in best]
    return hypervolume(np.array(results), randoms_of(seed).mean(axis=0))


def _limited(seed: int, evaluations: int) -> float:
    """The capacity, with no less than the live coverage."""
    network = networks.network_of(seed)
    live, case = network.live_tilts, networks.two_metrics(network, "capacity")
    limit = metric_limit("coverage", at_least=network.kpis(live).coverage)
    (best,) = _played(case, seed, evaluations, baseline=live, constraints=[limit]).best()
    return float(case.value(*best) - randoms_of(seed)[:, 1].mean())
