"""This month's study of a network, and next month's with and without it, through the service."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from benchmarks.networks.runs import tell_kpis
from benchmarks.playing import asked, new_study_name
from benchmarks.servers import Connect
from nextbest.problems.radio import (
    TILTS,
    Attribution,
    RadioNetwork,
    with_changed_cells,
    with_shifted_traffic,
)
from nextbest_client import Study, ordinal

CELLS = 63
NARROWER_EVERY = 6


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    adjustable: int
    parts: Attribution | None
    #: Of the earlier study, and of each later one.
    evaluations: int
    seeds: int


@cache
def this_month(adjustable: int, seed: int) -> RadioNetwork:
    return RadioNetwork(seed, CELLS, adjustable)


@cache
def next_month(adjustable: int, seed: int) -> RadioNetwork:
    return with_shifted_traffic(with_changed_cells(this_month(adjustable, seed), seed), seed)


class Runs:
    """A run gives the reward of each of its evaluations."""

    def __init__(self, connect: Connect, row: Row) -> None:
        self._connect, self._row = connect, row
        self._earlier: dict[int, Study] = {}

    def later(self, seed: int, earlier_seed: int | None) -> list[float]:
        """Warm-started from the study of the network of `earlier_seed`, if there is one."""
        network = next_month(self._row.adjustable, seed)
        earlier = None if earlier_seed is None else self._earlier_study(earlier_seed)
        parameters = [ordinal(cell, TILTS) for cell in network.cells]
        return self._tune(network, parameters, seed=2 * seed + 1, warm_start=earlier)[1]

    def _earlier_study(self, seed: int) -> Study:
        """Some of its cells lack the lowest tilt, or the highest."""
        if seed not in self._earlier:
            network = this_month(self._row.adjustable, seed)
            ranges = {0: TILTS[1:], NARROWER_EVERY: TILTS[:-1]}
            parameters = [
                ordinal(cell, ranges.get(number % (2 * NARROWER_EVERY), TILTS))
                for number, cell in enumerate(network.cells)
            ]
            self._earlier[seed] = self._tune(network, parameters, seed=2 * seed)[0]
        return self._earlier[seed]

    def _tune(
        self, network: RadioNetwork, parameters: list[dict[str, Any]], **fields: Any
    ) -> tuple[Study, list[float]]:
        study = self._connect().create_study(
            new_study_name(), parameters, {"reward": "maximize"}, graph=network.graph, **fields
        )
        trials = asked(study, self._row.evaluations)
        return study, [tell_kpis(trial, network, self._row.parts) for trial in trials]
