import numpy as np

from nextbest.optimize.acquisition.impatience import (
    MAX_BOLDNESS,
    MIN_BOLDNESS,
    permutation_boldness,
)


def test_boldness_grows_while_results_only_tie_and_drops_at_a_new_best():
    short, longer, longest = (permutation_boldness(np.zeros(count)) for count in (3, 12, 500))
    assert MIN_BOLDNESS == short < longer < longest == MAX_BOLDNESS
    assert permutation_boldness(np.append(np.zeros(500), 1)) == MIN_BOLDNESS
