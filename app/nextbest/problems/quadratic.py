"""Binary quadratic programming, as in section 5.4 of Raineri's thesis."""

import itertools

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from nextbest.problems.problem import Levels, Problem, numbered

BITS = 12
# The thesis leaves lambda unstated. This is of the size of Q's diagonal, whose mean is 1.5.
PENALTY = 1.0


def binary_quadratic(seed: int) -> Problem:
    """Maximise x'Qx - PENALTY * sum(x). Q is also the graph, with a threshold of 0."""
    matrix = random_positive_definite(BITS, seed)
    parameters = numbered("x", BITS, 2)

    def evaluate(levels: Levels) -> float:
        bits = np.array(levels)
        return float(bits @ matrix @ bits - PENALTY * bits.sum())

    graph = nx.DiGraph(threshold=0.0)
    graph.add_weighted_edges_from(
        (source, target, float(matrix[row, column]))
        for (row, source), (column, target) in itertools.permutations(enumerate(parameters), 2)
    )
    return Problem(
        parameters,
        evaluate,
        best_known=lambda: max(map(evaluate, itertools.product((0, 1), repeat=BITS))),
        best_is_proven=True,
        graph=graph,
    )


def random_positive_definite(size: int, seed: int) -> NDArray[np.float64]:
    """The matrix that scikit-learn's `make_spd_matrix` gives for this seed."""
    rng = np.random.RandomState(seed)
    uniform = rng.uniform(size=(size, size))
    left, _, right = np.linalg.svd(uniform.T @ uniform)
    # The 1 goes to every entry, not to the diagonal alone, so one direction dominates.
    matrix: NDArray[np.float64] = left @ (1 + np.diag(rng.uniform(size=size))) @ right
    return matrix
