"""More capacity from a network, with no loss of coverage and no more downtilt in all."""

import math
from functools import partial

import numpy as np

from benchmarks.archive import Reference
from benchmarks.cases import networks
from benchmarks.estimates import regret
from benchmarks.methods.served_study import ServedStudy
from benchmarks.rows import Figure, Line, Method, Options, Row, Run, entry, ours
from nextbest.problems.radio import TILTS
from nextbest_client import linear, metric_limit

ANNEALING_STEPS = 12_000
HOTTEST, COLDEST = 2e-3, 5e-5


def rows(_: Options) -> list[Row]:
    def shortfall(run: Run) -> float:
        network = networks.network_of(run.seed)
        best = max(run.reference, *(each["capacity"] for each in run.on_this_seed))
        return float(regret(run.value["capacity"], best, network.kpis(network.live_tilts).capacity))

    methods = [ours(partial(_play, None)), Method("random", "Random", partial(_play, "random"))]
    figures = [Figure("Regret", shortfall), entry("Over the sum", ".0%"), entry("Uncovered", ".0%")]
    lines = [Line("Limits on coverage and total tilt, 60", against=("random",))]
    reference = Reference("constraints", networks.live_rewards(networks.network_of), _anneal)
    return [Row("constraints", 5, 60, methods, figures, lines, reference, reference.fingerprint)]


def _play(algorithm: str | None, seed: int, evaluations: int) -> dict[str, float]:
    """The best's capacity, and the shares of the trials that broke each limit."""
    network = networks.network_of(seed)
    live, case = network.live_tilts, networks.two_metrics(network, "capacity")
    constraints = [
        linear(dict.fromkeys(live, 1), at_most=sum(live.values())),
        metric_limit("coverage", at_least=1, relative=True),
    ]
    study = ServedStudy(case, seed, baseline=live, constraints=constraints, algorithm=algorithm)
    broken = [
        (sum(at.values()) > sum(live.values()), told["metrics"]["coverage"] < least)
        for least in [network.kpis(live).coverage]
        for (at, _), told in case.play(study, evaluations)
    ]
    over, uncovered = np.mean(broken, axis=0)
    return {"capacity": case.value(*study.best()[0]), "Over the sum": over, "Uncovered": uncovered}


def _anneal(seed: int) -> float:
    """The highest capacity on a long walk within both limits, two cells at a time."""
    network, rng, tilts = networks.network_of(seed), np.random.default_rng(0), np.array(TILTS)
    current, live = (
        np.array(network.levels_of(network.live_tilts)),
        network.kpis(network.live_tilts),
    )
    best, capacity, most_tilt = live.capacity, live.capacity, tilts[current].sum()
    for heat in np.geomspace(HOTTEST, COLDEST, ANNEALING_STEPS):
        moved, axes = current.copy(), rng.integers(len(current), size=2)
        moved[axes] = rng.integers(len(tilts), size=2)
        if tilts[moved].sum() > most_tilt:
            continue
        kpis = network.kpis_at(moved)
        if kpis.coverage >= live.coverage and kpis.capacity - capacity > heat * math.log(
            rng.random()
        ):
            current, capacity, best = moved, kpis.capacity, max(best, kpis.capacity)
    return best
