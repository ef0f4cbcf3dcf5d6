import numpy as np

from nextbest.optimize.acquisition.impatience import LEAST, MOST, permutation_boldness


def test_boldness_grows_while_results_only_tie_and_drops_at_a_new_best():
    short, longer, longest = (permutation_boldness(np.zeros(count)) for count in (3, 12, 500))
    assert LEAST == short < longer < longest == MOST
    assert permutation_boldness(np.append(np.zeros(500), 1)) == LEAST
