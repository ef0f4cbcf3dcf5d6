"""Whole networks tuned from their parts, freely or with a limit on the changes."""

from collections.abc import Sequence
from functools import partial

from benchmarks.archive import Reference
from benchmarks.cases import networks
from benchmarks.estimates import Trace, trace_of_highest
from benchmarks.methods.served_study import ServedStudy
from benchmarks.rows import Line, Method, Options, Row
from benchmarks.sections.evaluations import FIGURES
from nextbest.problems.radio import Attribution, RadioNetwork, random_mean
from nextbest.problems.radio.reference import annealed, best_within
from nextbest_client import max_changes

RANDOM_SAMPLES = 300
TITLES = {"serving": "By serving cell", "area": "By area", None: "No parts"}


def rows(_: Options) -> list[Row]:
    return [
        _row(63, 100, 5, ["serving", "area", None]),
        _row(300, 100, 3, ["serving", "area"]),
        _row(1000, 100, 1, ["serving", "area"]),
        _row(63, 60, 5, ["serving", "area", None], changes=10),
    ]


def _row(
    cells: int,
    evaluations: int,
    seeds: int,
    kinds: Sequence[Attribution | None],
    changes: int | None = None,
) -> Row:
    """Under a limit, a regret of 1 is that of the live tilts."""

    def build(seed: int) -> RadioNetwork:
        return networks.network_of(seed, cells, cells)

    def play(by: Attribution | None, seed: int, evaluations: int) -> Trace:
        case = networks.tilts(network := build(seed), by)
        if changes:
            case = case.with_fields(baseline=network.live_tilts, constraints=[max_changes(changes)])
        return trace_of_highest(case.values(ServedStudy(case, seed), evaluations))

    def search(seed: int) -> list[float]:
        network = build(seed)
        if changes:
            return [
                network.reward_at(best_within(network, changes)),
                network.reward(network.live_tilts),
            ]
        return [network.reward_at(annealed(network)), random_mean(network, RANDOM_SAMPLES)]

    key, title = f"networks-{cells}", f"Parts of {cells:,} cells"
    if changes:
        key, title = f"{key}-within-{changes}", f"{title}, {changes} changes"
    methods = [Method(by or "no-parts", TITLES[by], partial(play, by)) for by in kinds]
    lines = [Line(f"{title}, {evaluations}", against=("no-parts",))]
    known = Reference(key, networks.live_rewards(build), search)
    return Row(key, seeds, evaluations, methods, FIGURES, lines, known, known.fingerprint)
