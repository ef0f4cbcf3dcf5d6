import numpy as np
import pytest

from benchmarks.calibration import check_predictions, families, summarise
from benchmarks.calibration.plans import judge_plan
from nextbest.problems.orderings import tour
from nextbest_client import Client


@pytest.fixture
def client(server):
    with Client(server.url) as connected:
        yield connected


def test_a_model_of_parts_knows_how_far_off_it_is_near_its_results_and_far_from_them(client):
    runs = [check_predictions(client, families.with_parts(63, "serving", s), s, 40) for s in (0, 1)]
    near, far, _, known, r_squared = summarise(runs)
    assert min(float(near[:-1]), float(far[:-1])) >= 85
    assert float(known) < float(r_squared) + 0.1
    truth, _, sd = np.array(runs[0][-1]["far"]).T
    assert sd.mean() < 2 * truth.std()


def test_a_share_on_either_side_of_the_target_is_a_miss():
    def met(misses):
        errors = np.where(np.arange(100) < misses, 3.0, 1.0)
        checked = np.column_stack([np.arange(100), np.arange(100) + errors, np.ones(100)]).tolist()
        return summarise([[{"known": 0.5, "near": checked, "far": checked}]])[2] == "yes"

    assert [met(misses) for misses in (0, 5, 11)] == [False, True, False]


@pytest.mark.parametrize("family", [families.continuous("mixed", 0), families.ordering(tour, 0)])
def test_a_near_configuration_differs_in_two_parameters_at_most(family):
    rng = np.random.default_rng(0)
    start = family.far(rng)
    nearby = [family.near(start, rng) for _ in range(50)]
    changed = {sum(each[name] != start[name] for name in start) for each in nearby}
    assert {1} <= changed <= {0, 1, 2}
    assert np.isfinite([family.value(each, None) for each in nearby]).all()


@pytest.mark.parametrize("is_short", [False, True])
def test_under_undeclared_noise_a_plan_claims_only_a_true_gain(client, is_short):
    verdict = judge_plan(client, continuous=True, is_short=is_short, seed=0)
    assert verdict["gains"] == is_short
    assert is_short or not verdict["claims"]
