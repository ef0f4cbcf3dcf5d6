"""Low-autocorrelation binary sequences: so rugged that a model can predict very little."""

import numpy as np

from nextbest.problems.problem import Levels, Problem, numbered

LENGTH = 50
# Proven for this length by exhaustive search. It makes a merit factor of 8.17.
LOWEST_ENERGY = 153


def labs() -> Problem:
    return Problem(
        numbered("bit", LENGTH, 2),
        merit_factor,
        best_known=lambda: LENGTH**2 / (2 * LOWEST_ENERGY),
        best_is_proven=True,
    )


def merit_factor(bits: Levels) -> float:
    signs = 2 * np.array(bits) - 1
    off_peak = np.correlate(signs, signs, mode="full")[len(signs) :]
    return len(signs) ** 2 / (2 * int(off_peak @ off_peak))
