"""Tilt and power with a guard on every area: the safe gain, and the plan's stages.

All figures are by the simulator, and not by the service's own account.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.archive import Reference
from benchmarks.cases import networks
from benchmarks.cases.cities import PowerMaps
from benchmarks.methods.served_study import ServedStudy
from benchmarks.rows import Figure, Line, Options, Row, Run, entry, ours
from nextbest.problems.radio import AreaNetwork, GuardedProblem, best_guarded
from nextbest.problems.radio.guarded import KEPT_COVERAGE
from nextbest_client import Change, Plan, Study

STAGES, MAX_ROUNDS = 3, 20
MAX_CHECKED = 200
"""Changes. Each takes a simulation for each stage."""


def rows(options: Options) -> list[Row]:
    def drawn(cells: int, seed: int, budget: int | None = None) -> GuardedProblem:
        return GuardedProblem(AreaNetwork.drawn(seed, cells), budget=budget)

    def city(name: str) -> Row:
        def build(seed: int) -> GuardedProblem:
            return GuardedProblem(AreaNetwork.of_maps(*PowerMaps.read(path, seed)))

        path = options.find(f"{name}.npz")
        return _row(name, f"Guarded `{name}`", build, 100, 8, path)

    return [
        _row("63", "63 guarded cells", partial(drawn, 63), 100, 8),
        _row("budget", "63 guarded cells, budget of 24", partial(drawn, 63, budget=24), 70, 8),
        city("munich"),
        city("etoile"),
        _row("1000", "1,000 guarded cells", partial(drawn, 1000), 150, 1),
    ]


def _share(name: str, run: Run) -> float:
    """A study that beats the long search has found the best that is known."""
    return float(run.value[name] / max(run.reference, run.value["half way"], run.value["gain"]))


FIGURES = [
    Figure("Share of the best known gain", partial(_share, "gain"), ".0%", higher_is_better=True),
    Figure("Worst seed", partial(_share, "gain"), ".0%", np.min),
    entry("Most rounds", ".0f", np.max),
    entry("Costliest stage over the mean", ".1f", np.max),
    Figure("Half way", partial(_share, "half way"), ".0%"),
    entry("Needed", ".0f"),
    entry("Needed and marked", ".0f"),
    entry("Marked", ".0f"),
]


def _row(
    name: str,
    title: str,
    build: Callable[[int], GuardedProblem],
    evaluations: int,
    seeds: int,
    file: Path | None = None,
) -> Row:
    build = lru_cache(2)(build)

    def search(seed: int) -> float:
        problem = build(seed)
        # Under a budget, single searches differ by up to a twentieth.
        tries = range(2 if problem.budget else 1)
        return max(problem.gain(best_guarded(problem, seed=each)) for each in tries)

    def live(seed: int) -> str:
        return f"{build(seed).live_kpis.capacity.sum():.6g}"

    key, lines = f"guards-{name}", [Line(f"{title}, {evaluations}", (0, 1, 2, 3))]
    methods, reference = [ours(partial(_play, build))], Reference(key, live, search)
    return Row(key, seeds, evaluations, methods, FIGURES, lines, reference, live, file=file)


def _play(build: Callable[[int], GuardedProblem], seed: int, evaluations: int) -> dict[str, Any]:
    problem = build(seed)
    case = networks.guarded(problem)
    served = ServedStudy(case, seed)
    study = served.study
    half_way, _ = case.at_marks(served, [evaluations // 2, evaluations], study.best)
    chosen = half_way, study.plan().result
    if any(each.trial is None or _breaks(problem, each.parameters) for each in chosen):
        raise RuntimeError("the service has named a configuration that is not known to be safe")
    gains = {
        "half way": problem.gain(half_way.parameters),
        "gain": problem.gain(chosen[1].parameters),
    }
    return gains | _rolled_out(study, problem)


def _rolled_out(study: Study, problem: GuardedProblem) -> dict[str, float]:
    """The stages are simulated and planned again until all are safe. A change is *needed* if a
    guard depends on it after its own stage or a later one, and *marked* if it has a `protects`."""
    rounds, plan = 0, study.plan(stages=STAGES)
    while unchecked := [each.parameters for each in plan.stages if each.metrics is None]:
        if (rounds := rounds + 1) > MAX_ROUNDS:
            raise RuntimeError("the stages do not settle")
        study.import_trials({"parameters": own, **problem.tell(own)} for own in unchecked)
        plan = study.plan(stages=STAGES)
    if any(_breaks(problem, each.parameters) for each in plan.stages):
        raise RuntimeError("the service has offered a simulated stage that breaks a guard")
    checked = plan.changes if len(plan.changes) <= MAX_CHECKED else []
    needed, marked = _needed(problem, plan, checked), {c.parameter for c in checked if c.protects}
    costs = [each.cost for each in plan.stages] or [1]
    return {
        "Most rounds": rounds,
        "Costliest stage over the mean": max(costs) / float(np.mean(costs)),
        "Needed": len(needed),
        "Needed and marked": len(needed & marked),
        "Marked": len(marked),
    }


def _needed(problem: GuardedProblem, plan: Plan, changes: list[Change]) -> set[str]:
    return {
        change.parameter
        for change in changes
        if any(
            _breaks(problem, each.parameters | {change.parameter: change.live})
            for each in plan.stages
            if each.stage >= (change.stage or 1)
        )
    }


def _breaks(problem: GuardedProblem, configuration: dict[str, float]) -> bool:
    return bool(problem.kept_coverage(configuration).min() < KEPT_COVERAGE)
