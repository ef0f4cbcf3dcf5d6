import numpy as np
import pytest

from benchmarks.cases.bowl import bowl
from benchmarks.cases.catalogue import continuous, ordering
from benchmarks.sections.calibration import check_predictions, judge_plan, near, with_parts
from nextbest.problems.orderings import tour


def test_a_model_of_parts_knows_how_far_off_it_is_near_its_results_and_far_from_them(client):
    runs = [check_predictions(with_parts(63, "serving", seed), seed, 40) for seed in (0, 1)]
    means = {name: np.mean([run[name] for run in runs]) for name in runs[0]}
    assert min(means["Near"], means["Far"]) >= 0.85
    assert means["Known"] < means["R²"] + 0.1
    assert means["Width"] < 2


@pytest.mark.parametrize("case", [continuous("mixed", 0), ordering(tour, 0)])
def test_a_near_configuration_differs_in_two_parameters_at_most(case):
    rng = np.random.default_rng(0)
    start = case.sample(rng)
    nearby = [near(case, start, rng) for _ in range(50)]
    changed = {sum(each[name] != start[name] for name in start) for each in nearby}
    assert {1} <= changed <= {0, 1, 2}
    assert np.isfinite([*map(case.value, nearby)]).all()


@pytest.mark.parametrize("is_short", [False, True])
def test_under_undeclared_noise_a_plan_claims_only_a_true_gain(client, is_short):
    verdict = judge_plan(bowl(True, is_short, 0), 0, 45)
    assert verdict["Truly gain"] == is_short
    assert is_short or not verdict["Claim a gain"]
