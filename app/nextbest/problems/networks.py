"""The radio network as a test problem, under either of its objectives."""

from dataclasses import replace

from nextbest.problems.long_search import coordinate_search
from nextbest.problems.problem import Problem
from nextbest.problems.radio import TILTS, RadioNetwork, best_known

CELLS = 63
SEARCH_STARTS = 200
# A climb over all cells takes forty times as long as one over twelve.
WHOLE_NETWORK_SEARCH_STARTS = 30
# Fewer than the reward's search takes: loads couple all pixels, so no move can be scored locally.
THROUGHPUT_SEARCH_STARTS = 50


def network_reward(seed: int, adjustable: int) -> Problem:
    return _reward_problem(RadioNetwork(seed, CELLS, adjustable))


def network_throughput(seed: int, adjustable: int) -> Problem:
    network = RadioNetwork(seed, CELLS, adjustable)
    sizes = [len(TILTS)] * adjustable
    return replace(
        _reward_problem(network),
        evaluate=network.throughput_at,
        best_known=lambda: coordinate_search(
            network.throughput_at, sizes, THROUGHPUT_SEARCH_STARTS
        ),
    )


def _reward_problem(network: RadioNetwork) -> Problem:
    starts = SEARCH_STARTS if len(network.cells) < CELLS else WHOLE_NETWORK_SEARCH_STARTS
    return Problem(
        parameters=dict.fromkeys(network.cells, TILTS),
        evaluate=network.reward_at,
        best_known=lambda: best_known(network, starts)[1],
        ordered=network.cells,
        graph=network.graph,
    )
