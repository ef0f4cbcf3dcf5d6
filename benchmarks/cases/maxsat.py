"""Weighted MaxSAT, from a file in the WCNF format with a `p` line."""

from pathlib import Path

import numpy as np

from nextbest.problems.long_search import coordinate_search
from nextbest.problems.problem import Levels, Problem, numbered, with_moved_optimum

SEARCH_STARTS = 50


def maxsat(path: Path, seed: int) -> Problem:
    """The sum of the satisfied clauses' standardised weights, under a random mask of the bits."""
    lines = [line.split() for line in path.read_text(encoding="utf-8").splitlines()]
    header, *clauses = (words for words in lines if words and words[0] != "c")
    count = int(header[2])
    weights = np.array([float(words[0]) for words in clauses])
    weights = (weights - weights.mean()) / weights.std()
    signs = np.zeros((len(clauses), count))
    for own, words in zip(signs, clauses, strict=True):
        literals = np.array(words[1:-1], int)
        own[abs(literals) - 1] = np.sign(literals)
    negated = (signs < 0).sum(axis=1)

    def evaluate(bits: Levels) -> float:
        return float(weights @ (signs @ bits + negated > 0))

    def best_known() -> float:
        return coordinate_search(evaluate, [2] * count, SEARCH_STARTS)

    return with_moved_optimum(Problem(numbered("bit", count, 2), evaluate, best_known), seed)
