"""What an earlier study saves next month, and what an unrelated one costs."""

from functools import partial

import numpy as np

from benchmarks import report
from benchmarks.archive import Archive
from benchmarks.methods.product import own_method
from benchmarks.progress import tracked
from benchmarks.regret import Estimate, Floats, Pairing, regret_curves
from benchmarks.scope import Scope
from benchmarks.servers import servers
from benchmarks.topic import Topic
from benchmarks.warm_start.runs import Row, Runs, next_month
from nextbest.problems.radio import RadioNetwork, best_known, random_mean
from nextbest.problems.radio.reference import annealed

PAGE = report.DOCS / "warm-start.md"
SEARCH_STARTS, RANDOM_SAMPLES = 10, 300
ROWS = [
    Row("warm-12", "12 cells", 12, parts=None, evaluations=60, seeds=10),
    Row("warm-63-parts", "63 cells, parts", 63, parts="serving", evaluations=100, seeds=4),
]
SAVING_HEADER = ["Cold", "Warm", "Warm needs, for cold's regret", "At most half"]
HARM_HEADER = ["Cold", "From an unrelated network", "Difference"]


def run(scope: Scope, archive: Archive) -> None:
    rows, savings, harms = scope.choose(ROWS), [], []
    with servers() as connect:
        for row in rows:
            runs, seeds = Runs(connect, row), scope.seeds(row.seeds)
            by_seed = [_regrets(archive, runs, row, seed) for seed in tracked(row.key, seeds)]
            cold, warm, unrelated = np.stack(by_seed, 1)
            for mark in (row.evaluations // 2, row.evaluations):
                label = [row.title, str(len(cold)), str(mark)]
                savings.append([*label, *_saving(cold[:, mark - 1], warm, mark)])
                harms.append([*label, *_harm(cold[:, mark - 1], unrelated[:, mark - 1])])
    label = ["Network", "Seeds", "Evaluations"]
    parts = [report.table(label + SAVING_HEADER, savings), report.table(label + HARM_HEADER, harms)]
    report.publish(PAGE, "warm-start", parts, scope.is_full_size and rows == ROWS)


def _regrets(archive: Archive, runs: Runs, row: Row, seed: int) -> Floats:
    """[start, evaluation]. The unrelated network is the other one of a pair of seeds."""
    network = next_month(row.adjustable, seed)
    fingerprint = f"{network.reward(network.live_tilts):.8g}"
    name, reference = f"{row.key}/reference", partial(_reference, network)
    ends = archive.once(name, seed, fingerprint, reference, lasting=True)
    methods = [
        own_method(start, "Nextbest", partial(runs.later, seed, earlier))
        for start, earlier in {"cold": None, "warm": seed, "unrelated": seed ^ 1}.items()
    ]
    setup = f"on {fingerprint} for {row.evaluations}"
    rewards = [archive.run_once(each, row.key, seed, setup, each.start) for each in methods]
    return regret_curves(rewards, *ends)


def _reference(network: RadioNetwork) -> list[float]:
    """The best known reward, and the mean of random tilts."""
    best = max(best_known(network, SEARCH_STARTS)[1], network.reward_at(annealed(network)))
    return [best, random_mean(network, RANDOM_SAMPLES)]


def _saving(cold: Floats, warm: Floats, mark: int) -> list[str]:
    """From cold's [seed] regrets after `mark` evaluations, and warm's [seed, evaluation]."""
    reached = np.flatnonzero(warm.mean(axis=0) <= cold.mean()) + 1
    return [
        f"{Estimate.of(cold):.3f}",
        f"{Estimate.of(warm[:, mark - 1]):.3f}",
        str(reached[0]) if len(reached) else f"over {warm.shape[1]}",
        report.met(bool((reached <= mark / 2).any())),
    ]


def _harm(cold: Floats, unrelated: Floats) -> list[str]:
    pairing = Pairing(unrelated, cold)
    difference = f"{pairing.difference:+.3f}, {pairing.standing}"
    return [f"{Estimate.of(cold):.3f}", f"{Estimate.of(unrelated):.3f}", difference]


TOPIC = Topic([row.key for row in ROWS], run)
