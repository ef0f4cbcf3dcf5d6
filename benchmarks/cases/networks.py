"""Studies of the simulated radio network."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any

from benchmarks.cases import Case, Configuration, Tell
from nextbest.problems.radio import (
    TILTS,
    Attribution,
    GuardedProblem,
    RadioNetwork,
    with_changed_cells,
    with_shifted_traffic,
)
from nextbest_client import ordinal

network_of = lru_cache(8)(RadioNetwork)
"""Of a seed, the number of cells, and how many of them are adjustable."""


def tilts(network: RadioNetwork, by: Attribution | None = None) -> Case:
    """The reward, with its parts unless `by` is None."""
    return on_tasks({None: network}, by)


def on_tasks(networks: Mapping[Any, RadioNetwork], by: Attribution | None, **fields: Any) -> Case:
    def simulate(at: Configuration, task: str | None) -> Tell:
        if by is None:
            return {"metrics": {"reward": networks[task].reward(at)}}
        kpis = networks[task].kpis(at, by)
        return {"metrics": {"reward": kpis.reward}, "parts": kpis.parts}

    return Case(_spec(next(iter(networks.values())), "reward") | fields, simulate)


def two_metrics(network: RadioNetwork, *objectives: str, by: Attribution | None = None) -> Case:
    """It tells `coverage` and `capacity`, and with `by` their parts."""

    def simulate(at: Configuration, _: str | None) -> Tell:
        kpis = network.kpis(at, by or "area")
        told: Tell = {"metrics": {"coverage": kpis.coverage, "capacity": kpis.capacity}}
        if by:
            told["parts"] = {
                cell: {"coverage": kpis.coverage_parts[cell], "capacity": kpis.capacity_parts[cell]}
                for cell in network.cells
            }
        return told

    return Case(_spec(network, *objectives), simulate)


def guarded(problem: GuardedProblem) -> Case:
    return Case(problem.spec, lambda at, _: problem.tell(at))


def next_month(network: RadioNetwork, seed: int) -> RadioNetwork:
    """5% of the cells, rounded up, are replaced, removed or turned. The traffic shifts to a map
    whose logarithm has a correlation of 0.8 with the old one."""
    return with_shifted_traffic(with_changed_cells(network, seed), seed)


def live_rewards(build: Callable[[int], RadioNetwork]) -> Callable[[int], str]:
    """By seed, as a fingerprint."""

    @cache
    def fingerprint(seed: int) -> str:
        network = build(seed)
        return f"{network.reward(network.live_tilts):.8g}"

    return fingerprint


def _spec(network: RadioNetwork, *objectives: str) -> dict[str, Any]:
    return {
        "parameters": [ordinal(cell, TILTS) for cell in network.cells],
        "objectives": dict.fromkeys(objectives, "maximize"),
        "graph": network.graph,
    }
