"""Fronts, limits, tasks and warm starts on a network of 63 cells, each together with parts."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from benchmarks.archive import Reference
from benchmarks.cases import networks
from benchmarks.cases.fronts import hypervolume
from benchmarks.estimates import regret
from benchmarks.methods.served_study import ServedStudy
from benchmarks.rows import Figure, Method, Options, Row, Run
from benchmarks.sections.networks import TITLES
from nextbest.problems.radio import (
    TILTS,
    Attribution,
    RadioNetwork,
    with_changed_cells,
    with_shifted_traffic,
)
from nextbest.problems.radio.reference import best_known_front, best_within
from nextbest.problems.scenarios import SCENARIO_WEIGHTS, traffic_scenarios, weighted_scenario
from nextbest_client import Study, max_changes, metric_limit

CELLS, MAX_CHANGES, TASKS = 63, 10, ("busy-hour", "night")
SEEDS, FRONT_POINTS, RANDOM_SAMPLES = 5, 400, 300
KINDS: tuple[Attribution, ...] = ("area", "serving")


def rows(_: Options) -> list[Row]:
    def row(
        name: str,
        evaluations: int,
        play: Callable[..., Any],
        of: Callable[[Run], Any],
        known: Reference,
    ) -> Row:
        methods = [Method(by, TITLES[by], partial(play, by)) for by in KINDS]
        figures = [Figure("Regret", of), Figure("Worst network", of, summary=np.max)]
        return Row(
            f"combined-{name}", SEEDS, evaluations, methods, figures, (), known, known.fingerprint
        )

    now, later = (
        _best_plans(name, is_later) for name, is_later in (("tasks", False), ("later", True))
    )
    return [
        row("front", 100, _front, _hypervolume_missed, FRONT),
        row("limit", 100, _limited, _capacity_missed, FRONT),
        row("tasks", 100, partial(_planned, False, False), partial(_gain_missed, False), now),
        row("later", 50, partial(_planned, True, False), partial(_gain_missed, True), later),
        row("warm", 25, partial(_planned, True, True), partial(_gain_missed, True), later),
    ]


def _network(seed: int) -> RadioNetwork:
    return networks.network_of(seed, CELLS, CELLS)


def _thinned_front(seed: int) -> Any:
    front = best_known_front(_network(seed))
    return front[np.linspace(0, len(front) - 1, FRONT_POINTS).astype(int)].round(5).tolist()


FRONT = Reference("combined-front", networks.live_rewards(_network), _thinned_front)


def _front(by: Attribution, seed: int, evaluations: int) -> list[list[float]]:
    case = networks.two_metrics(_network(seed), "coverage", "capacity", by=by)
    study = ServedStudy(case, seed)
    (best,) = case.at_marks(study, [evaluations], study.best)
    return [[*case.simulate(*each)["metrics"].values()] for each in best]


def _hypervolume_missed(run: Run) -> float:
    """From the mean of random configurations."""
    draws = np.random.default_rng(0).integers(len(TILTS), size=(RANDOM_SAMPLES, CELLS))
    results = map(_network(run.seed).kpis_at, draws)
    origin = np.mean([(each.coverage, each.capacity) for each in results], axis=0)
    whole = hypervolume(np.vstack([run.reference, *run.on_this_seed]), origin)
    return 1 - hypervolume(np.array(run.value), origin) / whole


def _least_coverage(front: Any) -> float:
    """Half way along the front, so that the limit binds."""
    return float(front[0][0] + front[-1][0]) / 2


def _limited(by: Attribution, seed: int, evaluations: int) -> float:
    network, limit = _network(seed), metric_limit("coverage", at_least=_least_coverage(FRONT(seed)))
    case = networks.two_metrics(network, "capacity", by=by)
    study = ServedStudy(case, seed, baseline=network.live_tilts, constraints=[limit])
    (best,) = case.at_marks(study, [evaluations], study.best)
    return case.value(best[0][0] if best else network.live_tilts)


def _capacity_missed(run: Run) -> Any:
    network, least = _network(run.seed), _least_coverage(run.reference)
    known = (capacity for coverage, capacity in run.reference if coverage >= least)
    best = max(*known, *run.on_this_seed)
    return regret(run.value, best, network.kpis(network.live_tilts).capacity)


@cache
def _day_and_night(is_later: bool, seed: int) -> dict[str, RadioNetwork]:
    """A month later, cells have come and gone, and both maps of traffic have moved."""
    scenarios = traffic_scenarios(_network(seed), seed)
    if not is_later:
        return {task: scenarios[task] for task in TASKS}
    changed = {task: with_changed_cells(scenarios[task], seed) for task in TASKS}
    return {task: with_shifted_traffic(changed[task], seed + nth) for nth, task in enumerate(TASKS)}


def _weighted(is_later: bool, seed: int) -> RadioNetwork:
    return weighted_scenario(_day_and_night(is_later, seed))


def _best_plans(name: str, is_later: bool) -> Reference:
    def search(seed: int) -> float:
        network = _weighted(is_later, seed)
        return network.reward_at(best_within(network, MAX_CHANGES))

    return Reference(
        f"combined-{name}", networks.live_rewards(partial(_weighted, is_later)), search
    )


def _tuned(
    is_later: bool, start: Study | None, by: Attribution, seed: int, evaluations: int
) -> Study:
    network = _weighted(is_later, seed)
    items = [{"name": task, "weight": SCENARIO_WEIGHTS[task]} for task in TASKS]
    case = networks.on_tasks(
        _day_and_night(is_later, seed),
        by,
        graph=network.graph,
        tasks={"goal": "average", "items": items},
        baseline=network.live_tilts,
        constraints=[max_changes(MAX_CHANGES)],
    )
    served = ServedStudy(case, 2 * seed + is_later, warm_start=start)
    list(case.play(served, evaluations))
    return served.study


def _planned(is_later: bool, is_warm: bool, by: Attribution, seed: int, evaluations: int) -> float:
    """The true weighted reward of the plan. The earlier study has four times the evaluations."""
    earlier = _tuned(False, None, by, seed, 4 * evaluations) if is_warm else None
    plan = _tuned(is_later, earlier, by, seed, evaluations).plan()
    return _weighted(is_later, seed).reward(plan.result.parameters)


def _gain_missed(is_later: bool, run: Run) -> Any:
    network, best = _weighted(is_later, run.seed), max(run.reference, *run.on_this_seed)
    return regret(run.value, best, network.reward(network.live_tilts))
