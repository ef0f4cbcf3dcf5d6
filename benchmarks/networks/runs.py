"""A whole network's study through the service: its regret, and what its asks cost."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks.archive import Archive
from benchmarks.footprint import processor_seconds, server_processes, worker_peak_bytes
from benchmarks.methods.product import own_method
from benchmarks.playing import asked, new_study_name
from benchmarks.regret import Floats, regret_curves
from benchmarks.servers import Connect, servers
from nextbest.problems.radio import TILTS, Attribution, RadioNetwork, random_mean
from nextbest.problems.radio.reference import annealed, best_within
from nextbest_client import Client, Study, Trial, max_changes, ordinal

RANDOM_SAMPLES = 300
# The initial trials need no model, and the first one that does loads it.
UNTIMED = 13


@dataclass(frozen=True)
class Setup:
    cells: int
    evaluations: int = 100
    max_changes: int | None = None

    @property
    def key(self) -> str:
        limit = "" if self.max_changes is None else f"-within-{self.max_changes}"
        return f"networks-{self.cells}{limit}"


@dataclass(frozen=True)
class Cost:
    """Of a mean ask that needs the model."""

    seconds: float
    processor_seconds: float
    peak_bytes: int


def tell_kpis(trial: Trial, network: RadioNetwork, by: Attribution | None) -> float:
    """Tells the reward, with parts unless `by` is None, and returns it."""
    kpis = network.kpis(trial.parameters, by or "area")
    trial.tell(kpis.reward, parts=kpis.parts if by else None)
    return kpis.reward


def regrets(
    connect: Connect, archive: Archive, setup: Setup, seed: int, kinds: Sequence[Attribution | None]
) -> Floats:
    """[kind of parts, evaluation]. A regret of 1 is that of the live tilts if changes are limited,
    or else of random ones."""
    network = RadioNetwork(seed, setup.cells, setup.cells)
    live = network.reward(network.live_tilts)

    def reference() -> list[float]:
        if setup.max_changes is not None:
            return [network.reward_at(best_within(network, setup.max_changes)), live]
        return [network.reward_at(annealed(network)), random_mean(network, RANDOM_SAMPLES)]

    def rewards(by: Attribution | None) -> list[float]:
        study = _study(connect(), network, seed, setup.max_changes)
        return [tell_kpis(trial, network, by) for trial in asked(study, setup.evaluations)]

    methods = [own_method(by or "no-parts", "Nextbest", partial(rewards, by)) for by in kinds]
    given = f"for {setup.evaluations} on {live:.8g}"
    runs = [archive.run_once(method, setup.key, seed, given, method.start) for method in methods]
    ends = archive.once(f"{setup.key}/reference", seed, f"{live:.8g}", reference, lasting=True)
    return regret_curves(runs, *ends)


def ask_cost(cells: int, seed: int, rounds: int) -> Cost:
    """On a new server, whose peak of memory is then this study's."""
    network = RadioNetwork(seed, cells, cells)
    with servers() as connect:
        study = _study(connect(), network, seed, None)
        for trial in asked(study, UNTIMED):
            tell_kpis(trial, network, "serving")
        processes, spent = server_processes(), np.zeros(2)
        trials = asked(study)
        for _ in range(rounds):
            spent -= time.perf_counter(), processor_seconds(processes)
            trial = next(trials)
            spent += time.perf_counter(), processor_seconds(processes)
            tell_kpis(trial, network, "serving")
        return Cost(spent[0] / rounds, spent[1] / rounds, worker_peak_bytes())


def _study(client: Client, network: RadioNetwork, seed: int, changes: int | None) -> Study:
    return client.create_study(
        new_study_name(),
        [ordinal(cell, TILTS) for cell in network.cells],
        {"reward": "maximize"},
        graph=network.graph,
        baseline=None if changes is None else network.live_tilts,
        constraints=None if changes is None else [max_changes(changes)],
        seed=seed,
    )
