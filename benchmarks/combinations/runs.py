"""Studies of a whole network that need several features at once, through the service."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from benchmarks.playing import asked, new_study_name
from benchmarks.regret import Floats
from nextbest.problems.radio import (
    TILTS,
    Attribution,
    RadioNetwork,
    with_changed_cells,
    with_shifted_traffic,
)
from nextbest.problems.scenarios import SCENARIO_WEIGHTS, traffic_scenarios, weighted_scenario
from nextbest_client import Client, Study, max_changes, metric_limit, ordinal

CELLS, MAX_CHANGES = 63, 10
TASKS = ("busy-hour", "night")


@cache
def network_of(seed: int) -> RadioNetwork:
    return RadioNetwork(seed, CELLS, CELLS)


@cache
def day_and_night(seed: int, is_later: bool) -> dict[str, RadioNetwork]:
    """A month later, cells have come and gone, and both maps of traffic have moved."""
    scenarios = traffic_scenarios(network_of(seed), seed)
    if not is_later:
        return {task: scenarios[task] for task in TASKS}
    changed = {task: with_changed_cells(scenarios[task], seed) for task in TASKS}
    return {task: with_shifted_traffic(changed[task], seed + nth) for nth, task in enumerate(TASKS)}


def two_metrics(
    client: Client, seed: int, by: Attribution, marks: Sequence[int], least_coverage: float | None
) -> list[list[list[float]]]:
    """[mark, entry of `best`, (coverage, capacity)]. Without a limit, both are objectives."""
    network, fields = network_of(seed), dict[str, Any]()
    objectives = {"coverage": "maximize", "capacity": "maximize"}
    if least_coverage is not None:
        objectives.pop("coverage")
        limit = metric_limit("coverage", at_least=least_coverage)
        fields = {"baseline": network.live_tilts, "constraints": [limit]}
    study, bests = _study(client, network, objectives, seed=seed, **fields), []
    for number, trial in enumerate(asked(study, marks[-1]), 1):
        kpis = network.kpis(trial.parameters, by)
        parts = {
            cell: {"coverage": kpis.coverage_parts[cell], "capacity": kpis.capacity_parts[cell]}
            for cell in network.cells
        }
        trial.tell({"coverage": kpis.coverage, "capacity": kpis.capacity}, parts=parts)
        if number in marks:
            results = (network.kpis(entry.parameters) for entry in study.all_best())
            bests.append([[each.coverage, each.capacity] for each in results])
    return bests


def planned(
    client: Client,
    seed: int,
    by: Attribution,
    marks: Sequence[int],
    is_later: bool = False,
    warm_start: Study | None = None,
) -> tuple[Study, list[float]]:
    """The true weighted reward of its plan at each mark."""
    scenarios, rewards = day_and_night(seed, is_later), []
    network, items = (
        weighted_scenario(scenarios),
        [{"name": task, "weight": SCENARIO_WEIGHTS[task]} for task in TASKS],
    )
    study = _study(
        client,
        network,
        {"reward": "maximize"},
        tasks={"goal": "average", "items": items},
        baseline=network.live_tilts,
        constraints=[max_changes(MAX_CHANGES)],
        warm_start=warm_start,
        seed=2 * seed + is_later,
    )
    for number, trial in enumerate(asked(study, marks[-1]), 1):
        kpis = scenarios[str(trial.task)].kpis(trial.parameters, by)
        trial.tell(kpis.reward, parts=kpis.parts)
        if number in marks:
            rewards.append(network.reward(study.plan().result.parameters))
    return study, rewards


def random_results(network: RadioNetwork, count: int = 300) -> Floats:
    """[configuration, (coverage, capacity)]"""
    draws = np.random.default_rng(0).integers(len(TILTS), size=(count, len(network.cells)))
    return np.array([(kpis.coverage, kpis.capacity) for kpis in map(network.kpis_at, draws)])


def _study(client: Client, network: RadioNetwork, objectives: Any, **fields: Any) -> Study:
    parameters = [ordinal(cell, TILTS) for cell in network.cells]
    return client.create_study(
        new_study_name(), parameters, objectives, graph=network.graph, **fields
    )
