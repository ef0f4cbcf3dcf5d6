"""What an earlier study saves next month, and what an unrelated one costs."""

from collections.abc import Callable
from functools import cache, partial

from benchmarks.archive import Reference
from benchmarks.cases import networks
from benchmarks.estimates import Trace, trace_of_highest
from benchmarks.methods.served_study import ServedStudy
from benchmarks.rows import Line, Method, Options, Row
from benchmarks.sections.evaluations import FIGURES
from nextbest.problems.radio import TILTS, Attribution, RadioNetwork, best_known, random_mean
from nextbest.problems.radio.reference import annealed
from nextbest_client import Study, ordinal

SEARCH_STARTS, RANDOM_SAMPLES = 10, 300
NARROWER_EVERY = 6


def rows(_: Options) -> list[Row]:
    return [_row("warm-12", 12, None, 60, 10), _row("warm-63-parts", 63, "serving", 100, 4)]


def _row(key: str, cells: int, by: Attribution | None, evaluations: int, seeds: int) -> Row:
    def later(seed: int) -> RadioNetwork:
        return networks.next_month(networks.network_of(seed, 63, cells), seed)

    @cache
    def earlier(seed: int, evaluations: int) -> Study:
        """Some of its cells lack the lowest tilt, or the highest."""
        network, ranges = (
            networks.network_of(seed, 63, cells),
            {0: TILTS[1:], NARROWER_EVERY: TILTS[:-1]},
        )
        parameters = [
            ordinal(cell, ranges.get(number % (2 * NARROWER_EVERY), TILTS))
            for number, cell in enumerate(network.cells)
        ]
        case = networks.tilts(network, by).with_fields(parameters=parameters)
        served = ServedStudy(case, 2 * seed)
        list(case.play(served, evaluations))
        return served.study

    def play(source: Callable[[int], int] | None, seed: int, evaluations: int) -> Trace:
        case, start = (
            networks.tilts(later(seed), by),
            earlier(source(seed), evaluations) if source else None,
        )
        return trace_of_highest(
            case.values(ServedStudy(case, 2 * seed + 1, warm_start=start), evaluations)
        )

    def search(seed: int) -> list[float]:
        network = later(seed)
        best = max(best_known(network, SEARCH_STARTS)[1], network.reward_at(annealed(network)))
        return [best, random_mean(network, RANDOM_SAMPLES)]

    methods = [
        Method("warm", "Warm", partial(play, lambda seed: seed)),
        Method("cold", "Cold", partial(play, None)),
        Method("unrelated", "Unrelated", partial(play, lambda seed: seed ^ 1)),
    ]
    lines = [
        Line(f"{title}, {cells} cells, {evaluations // 2}", (1,), of, ("cold",))
        for of, title in (("warm", "Warm start"), ("unrelated", "Unrelated start"))
    ]
    known = Reference(key, networks.live_rewards(later), search)
    return Row(key, seeds, evaluations, methods, FIGURES, lines, known, known.fingerprint)
