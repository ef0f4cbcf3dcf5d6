"""Whether predictions are as sure as they say, and whether a plan sells noise as a gain."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.cases import Case, Configuration, Parameter, at_share, networks, random_value, tasks
from benchmarks.cases.bowl import bowl
from benchmarks.cases.catalogue import continuous, discrete, ordering
from benchmarks.methods.served_study import ServedStudy
from benchmarks.rows import Line, Options, Row, entry, ours
from nextbest.problems.orderings import flow_shop, tour
from nextbest.problems.radio import Attribution
from nextbest.problems.streams import Purpose, stream
from nextbest_client import Study

FRESH, STARTS = 25, 5
NEAR_SHARE = 0.1
"""The sd of a continuous parameter's move, as a share of its range."""
FIGURES = [
    entry("Near", ".0%"),
    entry("Far", ".0%"),
    *(entry(n, ".2f") for n in ("Known", "R²", "Width")),
]


def with_parts(cells: int, by: Attribution, seed: int) -> Case:
    return networks.tilts(networks.network_of(seed, cells, cells), by)


def rows(_: Options) -> list[Row]:
    def row(key: str, build: Callable[[int], Case], evaluations: int, title: str = "") -> Row:
        methods = [ours(lambda seed, most: check_predictions(build(seed), seed, most))]
        lines = [Line(title, (0, 1, 2, 3))] if title else []
        return Row(f"calibration-{key}", 6, evaluations, methods, FIGURES, lines)

    def plans(continuous: bool, is_short: bool) -> Row:
        kind, live = "floats" if continuous else "integers", "short" if is_short else "optimal"
        methods = [
            ours(lambda seed, most: judge_plan(bowl(continuous, is_short, seed), seed, most))
        ]
        figures = [entry("Claim a gain", ".0%"), entry("Truly gain", ".0%")]
        lines = [Line("3 sd short of the best" if is_short else "The best there is", (0, 1))]
        return Row(f"calibration-plans-{kind}-{live}", 20, 45, methods, figures, lines)

    rugged = ("pest-control", "contamination", "ising", "labs-50")
    return [
        row("network-12", partial(discrete, "network-12"), 60, "12 tilts"),
        row("network-12-noisy", partial(discrete, "network-12-noisy"), 100, "12 tilts, noisy"),
        row("network-63", partial(discrete, "network-63"), 100),
        row("area-63", partial(with_parts, 63, "area"), 100),
        row("serving-63", partial(with_parts, 63, "serving"), 100, "63 tilts with parts"),
        row("serving-300", partial(with_parts, 300, "serving"), 100),
        row("tasks-network", lambda seed: tasks.network(seed).case("average"), 100),
        row("tasks-drawn", lambda seed: tasks.drawn(seed).case("per_task"), 80),
        row("binary-quadratic", partial(discrete, "binary-quadratic"), 40),
        *(row(name, partial(discrete, name), 120, "Rugged problems") for name in rugged),
        row("branin", partial(continuous, "branin"), 40, "Continuous and mixed"),
        row("hartmann-6", partial(continuous, "hartmann-6"), 80, "Continuous and mixed"),
        row("mixed", partial(continuous, "mixed"), 80, "Continuous and mixed"),
        row("tour", partial(ordering, tour), 100),
        row("flow-shop", partial(ordering, flow_shop), 100),
        *(plans(floats, is_short) for floats in (False, True) for is_short in (False, True)),
    ]


def check_predictions(case: Case, seed: int, most: int) -> dict[str, float]:
    """Means over two checks, half way and at the end."""
    served, rng = ServedStudy(case, seed), np.random.default_rng(seed)
    trials = enumerate(case.play(served, most, noise=rng), 1)
    checks = [_check(served.study, case, rng) for used, _ in trials if used in (most // 2, most)]
    return {name: float(np.mean([each[name] for each in checks])) for name in checks[0]}


def judge_plan(case: Case, seed: int, evaluations: int) -> dict[str, bool]:
    served = ServedStudy(case, seed)
    list(case.play(served, evaluations, noise=stream(seed, Purpose.NOISE)))
    plan = served.study.plan()
    return {
        "Claim a gain": bool(plan.changes) and plan.message is None,
        "Truly gain": case.value(plan.result.parameters) > case.value(case.spec["baseline"]),
    }


def _check(study: Study, case: Case, rng: np.random.Generator) -> dict[str, float]:
    """At fresh configurations: the shares of true values within two sd; and far from the
    results, the true R² and the mean sd over that of the true values."""
    trials, quality, (name,) = study.trials(), study.insights().model, case.spec["objectives"]
    if quality is None:
        raise RuntimeError(f"the model failed after {len(trials)} trials")
    best = sorted(trials, key=lambda trial: -(trial.metrics[name] or 0.0))[:STARTS]
    tried, figures = [trial.parameters for trial in trials], {"Known": quality.known}
    for where in ("Near", "Far"):
        found: list[tuple[float, float, float]] = []
        while len(found) < FRESH:
            start = (among := best if where == "Near" else trials)[rng.integers(len(among))]
            fresh = near(case, start.parameters, rng) if where == "Near" else case.sample(rng)
            if fresh not in tried:
                if (predicted := study.predict(fresh, task=start.task)) is None:
                    raise RuntimeError(f"a prediction failed after {len(trials)} trials")
                found.append(
                    (case.value(fresh, start.task), predicted[name].mean, predicted[name].sd)
                )
        truth, mean, sd = np.transpose(found)
        figures[where] = np.mean(abs(truth - mean) <= 2 * sd)
    explained = 1 - np.square(truth - mean).mean() / truth.var()
    return figures | {"R²": max(0, explained), "Width": sd.mean() / truth.std()}


def near(case: Case, start: Configuration, rng: np.random.Generator) -> Configuration:
    """With one or two parameters moved."""
    count = min(len(case.parameters), int(rng.integers(1, 3)))
    moved = (case.parameters[i] for i in rng.choice(len(case.parameters), count, False))
    return start | {each["name"]: _moved(each, start[each["name"]], rng) for each in moved}


def _moved(parameter: Parameter, value: Any, rng: np.random.Generator) -> Any:
    if "items" in parameter:
        order, pair = np.array(value), rng.choice(len(value), 2, False)
        order[pair] = order[pair[::-1]]
        return order.tolist()
    if "low" not in parameter:
        return random_value(rng, parameter)
    numbers = np.array([parameter["low"], value, parameter["high"]])
    low, own, high = np.log(numbers) if parameter.get("log") else numbers
    return at_share(parameter, (own - low) / (high - low) + rng.normal(scale=NEAR_SHARE))
