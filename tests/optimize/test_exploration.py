import numpy as np

from nextbest.optimize.acquisition.analytic import (
    MAX_SD_FACTOR,
    MIN_SD_FACTOR,
    permutation_sd_factor,
)


def test_the_sd_factor_of_permutations_grows_while_results_only_tie_and_drops_at_a_new_best():
    short, longer, longest = (permutation_sd_factor(np.zeros(count)) for count in (3, 12, 500))
    assert MIN_SD_FACTOR == short < longer < longest == MAX_SD_FACTOR
    assert permutation_sd_factor(np.append(np.zeros(500), 1)) == MIN_SD_FACTOR
