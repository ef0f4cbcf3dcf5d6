"""Fronts, limits, tasks and warm starts on a whole network, each together with parts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.combinations import runs
from benchmarks.methods.product import own_method
from benchmarks.networks import TITLES
from benchmarks.pareto.fronts import hypervolume
from benchmarks.progress import tracked
from benchmarks.regret import Estimate, Floats
from benchmarks.scope import Scope
from benchmarks.servers import Connect, servers
from benchmarks.topic import Topic
from nextbest.problems.radio import Attribution, RadioNetwork
from nextbest.problems.radio.reference import best_known_front, best_within
from nextbest.problems.scenarios import weighted_scenario

PAGE = report.DOCS / "combinations.md"
SEEDS, MARKS, WARM_MARKS = 5, (25, 50, 100), (6, 12, 25, 50)
ATTRIBUTIONS: tuple[Attribution, ...] = ("area", "serving")


@dataclass(frozen=True)
class Case:
    """One network, with one kind of parts. Each method gives lines of [mark] shares."""

    connect: Connect
    archive: Archive
    seed: int
    by: Attribution

    def front(self) -> dict[str, Floats]:
        known, randoms = self._known_front(), runs.random_results(runs.network_of(self.seed))
        fronts = [np.array(front) for front in self._two_metrics(None)]

        def shares(origin: Floats) -> Floats:
            whole = hypervolume(np.vstack([known, *fronts]), origin)
            return np.array([hypervolume(front, origin) / whole for front in fronts])

        return {
            "Front, from the mean": shares(randoms.mean(axis=0)),
            "Front, from the worst": shares(randoms.min(axis=0)),
        }

    def limit(self) -> dict[str, Floats]:
        """The limit lies half way along the front's coverage, so it binds."""
        known, network = self._known_front(), runs.network_of(self.seed)
        least, live = (known[0, 0] + known[-1, 0]) / 2, network.kpis(network.live_tilts).capacity
        found = np.array([best[0][1] if best else live for best in self._two_metrics(least)])
        best = max(known[known[:, 0] >= least, 1].max(), found.max())
        return {"Limit on coverage": (found - live) / (best - live)}

    def tasks(self) -> dict[str, Floats]:
        rewards = self._once("tasks", lambda: runs.planned(*self._given, MARKS)[1])
        return {"Busy hour and night": self._gains(rewards, is_later=False)}

    def later(self) -> dict[str, Floats]:
        def warm() -> list[float]:
            earlier = runs.planned(*self._given, MARKS[-1:])[0]
            return runs.planned(*self._given, WARM_MARKS, True, earlier)[1]

        cold = self._once("cold", lambda: runs.planned(*self._given, MARKS, True)[1])
        gains = self._gains([*cold, *self._once("warm", warm)], is_later=True)
        return {"cold": gains[: len(cold)], "warm": gains[len(cold) :]}

    @property
    def _given(self) -> tuple[Any, int, Attribution]:
        return self.connect(), self.seed, self.by

    def _two_metrics(self, least: float | None) -> Any:
        return self._once(
            "front" if least is None else "limit",
            lambda: runs.two_metrics(*self._given, MARKS, least),
        )

    def _known_front(self) -> Floats:
        def search(network: RadioNetwork) -> Any:
            # Thinned and rounded, to be kept. The page says what that costs.
            front = best_known_front(network)
            return front[np.linspace(0, len(front) - 1, 400).astype(int)].round(5).tolist()

        return np.array(self._reference("front", runs.network_of(self.seed), search))

    def _gains(self, rewards: list[float], is_later: bool) -> Floats:
        network = weighted_scenario(runs.day_and_night(self.seed, is_later))
        best = self._reference(
            "later" if is_later else "tasks",
            network,
            lambda network: network.reward_at(best_within(network, runs.MAX_CHANGES)),
        )
        live = network.reward(network.live_tilts)
        gains: Floats = (np.array(rewards) - live) / (max(best, *rewards) - live)
        return gains

    def _reference(
        self, name: str, network: RadioNetwork, search: Callable[[RadioNetwork], Any]
    ) -> Any:
        version, name = f"{network.reward(network.live_tilts):.8g}", f"combined-{name}/reference"
        return self.archive.once(name, self.seed, version, lambda: search(network), lasting=True)

    def _once(self, name: str, play: Callable[[], Any]) -> Any:
        method, setup = own_method(self.by, "Nextbest", play), f"at {MARKS} and {WARM_MARKS}"
        return self.archive.run_once(method, f"combined-{name}", self.seed, setup, play)


ROWS = {
    "combined-front": Case.front,
    "combined-limit": Case.limit,
    "combined-tasks": Case.tasks,
    "combined-later": Case.later,
}


def run(scope: Scope, archive: Archive) -> None:
    chosen, lines, warm_lines = [key for key in ROWS if scope.includes(key)], [], []
    with servers() as connect:
        for key, by in ((key, by) for key in chosen for by in ATTRIBUTIONS):
            seeds = tracked(f"{key}, {by}", scope.seeds(SEEDS))
            by_seed = [ROWS[key](Case(connect, archive, seed, by)) for seed in seeds]
            shares = {title: np.array([own[title] for own in by_seed]) for title in by_seed[0]}
            if "warm" in shares:
                warm_lines += _warm_lines(TITLES[by], shares["cold"], shares["warm"])
                continue
            for title, own in shares.items():
                cells = [f"{Estimate.of(at):.1%}" for at in own.T]
                lines.append([title, TITLES[by], *cells, f"{own[:, -1].min():.1%}"])
    header = ["Study", "Parts", *(f"After {mark}" for mark in MARKS), "Worst network"]
    warm_header = ["Parts", "Evaluations", "Cold", "Warm, with half as many", "Warm needs"]
    tables = [report.table(header, lines), report.table(warm_header, warm_lines)]
    report.publish(PAGE, "combinations", tables, scope.is_full_size and chosen == list(ROWS))


def _warm_lines(title: str, cold: Floats, warm: Floats) -> list[list[str]]:
    """From [seed, mark] shares. The last column is the first mark at which warm is as good."""
    lines = []
    for mark, own in zip(MARKS, cold.T, strict=True):
        reached = np.array(WARM_MARKS)[warm.mean(axis=0) >= own.mean()]
        half = Estimate.of(warm[:, WARM_MARKS.index(mark // 2)])
        needs = str(reached[0]) if len(reached) else f"over {WARM_MARKS[-1]}"
        lines.append([title, str(mark), f"{Estimate.of(own):.1%}", f"{half:.1%}", needs])
    return lines


TOPIC = Topic(list(ROWS), run)
