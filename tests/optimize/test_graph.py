from itertools import combinations

import numpy as np

from nextbest.optimize.space.graph import find_couplings, find_supernodes
from nextbest.optimize.space.grid import Grid
from tests.optimize.study import CPU, MIXED, edges, ordinals


def groups(graph, axes):
    supernodes = find_supernodes(graph, Grid(axes, CPU))
    return sorted(np.flatnonzero(supernodes == number).tolist() for number in set(supernodes))


def test_without_a_graph_every_axis_is_a_supernode():
    assert groups(None, ordinals(3)) == [[0], [1], [2]]


def test_a_threshold_drops_edges_whose_signed_weight_is_under_it():
    graph = edges((0, 1, 0.5), (2, 1, 0.9), (2, 3, 0.49), (3, 4, -7.0), threshold=0.5)
    assert groups(graph, ordinals(5)) == [[0, 1, 2], [3], [4]]


def test_a_weight_of_zero_is_no_edge_even_at_threshold_zero():
    assert groups(edges((0, 1, 0.0), (1, 2, 1.0), threshold=0.0), ordinals(3)) == [[0], [1, 2]]


def test_without_a_threshold_the_strongest_edges_make_the_supernodes():
    graph = edges((0, 1, 0.1), (1, 2, -0.9), (2, 3, 0.2), (3, 0, 0.8))
    assert groups(graph, ordinals(4)) == [[0, 3], [1, 2]]


def test_a_complete_graph_of_equal_weights_still_has_several_supernodes():
    graph = edges(*((i, j, 1.0) for i, j in combinations(range(12), 2)))
    assert [len(group) for group in groups(graph, ordinals(12))] == [3, 3, 3, 3]


def test_couplings_add_both_directions_and_skip_loops_and_locked_axes():
    graph = edges((0, 2, 1e308), (2, 0, -1e308), (4, 5, 1e308), (0, 1, 5.0), (3, 3, 5.0))
    couplings = find_couplings(graph, Grid(MIXED, CPU))
    assert couplings.pairs.tolist() == [[0, 1], [3, 4]]
    assert couplings.strengths.tolist() == [2.0, 1.0]
