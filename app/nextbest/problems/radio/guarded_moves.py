"""A guarded problem's network under changes to one cell at a time, each at a local cost."""

import itertools
from dataclasses import dataclass

import numpy as np

from nextbest.problems.radio.areas import Settings
from nextbest.problems.radio.guarded import GuardedProblem, parameter_name
from nextbest.problems.radio.layout import Floats, Indices
from nextbest.problems.radio.propagation import from_db, likely_coverage_and_capacity
from nextbest.problems.radio.reception import Reception


@dataclass(frozen=True)
class _View:
    """Some of the pixels that a cell reaches, area by area."""

    links: Indices
    pixels: Indices
    power_mw: Floats  # [choice, pixel]
    areas: Indices
    starts: Indices  # [area]


class Moves:
    """A *choice* numbers a combination of a cell's settings. It starts at the live ones."""

    def __init__(self, problem: GuardedProblem) -> None:
        network = self._network = problem.network
        if len({cell.motor for cell in network.cells}) < len(network.cells):
            raise ValueError("the search needs a motor for each cell")
        self._signals, self._settings = network.signals, problem.settings
        names = [[parameter_name(cell, each) for each in self._settings] for cell in network.cells]
        self._choices = [
            [
                dict(zip(own, values, strict=True))
                for values in itertools.product(*(problem.values[name] for name in own))
            ]
            for own in names
        ]
        #: [cell, choice]
        self.costs = np.array([list(map(problem.cost, own)) for own in self._choices])
        self.chosen, self.spent = self.costs.argmin(axis=1), 0

        # Links that no cell has are given to an extra one, which never changes.
        count, link_cells = len(names), self._signals.cells
        link_cells = np.where(link_cells < 0, count, link_cells)
        self._heard = Reception(link_cells, count + 1, lambda mw, _: (mw.max(0), mw.sum(0)))
        self._powers = [self._power_mw(cell) for cell in range(count)]
        received = np.zeros(link_cells.shape)
        for cell, choice in enumerate(self.chosen):
            received[self._heard.reach[cell]] = self._powers[cell][choice]
        self._heard.start(received)
        self._disturbance = self._heard.total - self._heard.strongest + self._signals.noise_mw

        self.coverage, self.capacity = np.zeros(count), 0.0
        self._by_pixel = np.zeros((2, len(network.areas)))
        self._account(np.arange(len(network.areas)))

    def look(self, audible: float) -> None:
        """Limits `effects` to where a cell can reach that share of the live interference."""
        self._views = []
        for (links, pixels), power in zip(self._heard.reach, self._powers, strict=False):
            areas = self._network.areas[pixels]
            kept = np.flatnonzero(power.max(axis=0) >= audible * self._disturbance[pixels])
            kept = kept[areas[kept].argsort(kind="stable")]
            by_area = np.unique(areas[kept], return_index=True)
            self._views.append(_View(links[kept], pixels[kept], power.take(kept, 1), *by_area))

    def effects(self, cell: int) -> tuple[Floats, Indices, Floats]:
        """[choice] the gain in capacity, some areas, and [choice, area] their gain in coverage."""
        view, now = self._views[cell], self.chosen[cell]
        own, traffic = view.power_mw, self._signals.traffic[view.pixels]
        strongest, total = self._heard.without(view.links, view.pixels, own[now])
        noise = self._signals.noise_mw[view.pixels]
        covered, rate = likely_coverage_and_capacity(np.maximum(strongest, own), total + own, noise)
        coverage = np.add.reduceat(covered * traffic, view.starts, axis=1)
        capacity = np.einsum("cp,p->c", rate, traffic)
        return capacity - capacity[now], view.areas, coverage - coverage[now]

    def choose(self, cell: int, choice: int) -> None:
        self._heard.change(cell, self._powers[cell][choice])
        self.spent += self.costs[cell, choice] - self.costs[cell, self.chosen[cell]]
        self.chosen[cell] = choice
        self._account(self._heard.reach[cell][1])

    def configuration(self, chosen: Indices) -> dict[str, float]:
        picked = (own[choice] for own, choice in zip(self._choices, chosen, strict=True))
        return {name: value for own in picked for name, value in own.items()}

    def _account(self, pixels: Indices) -> None:
        heard, signals = self._heard, self._signals
        now = signals.traffic[pixels] * likely_coverage_and_capacity(
            heard.strongest[pixels], heard.total[pixels], signals.noise_mw[pixels]
        )
        covered, rate = now - self._by_pixel[:, pixels]
        self._by_pixel[:, pixels] = now
        self.coverage += np.bincount(self._network.areas[pixels], covered, len(self.coverage))
        self.capacity += rate.sum()

    def _power_mw(self, cell: int) -> Floats:
        """[choice, pixel] over its reach."""
        columns = np.transpose([list(each.values()) for each in self._choices[cell]])[..., None]
        live = Settings(*(each[[cell]] for each in self._network.live))
        choices = live._replace(**dict(zip(self._settings, columns, strict=True)))
        return from_db(self._network.received_dbm(self._heard.reach[cell], choices))
