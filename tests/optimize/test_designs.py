import numpy as np
import pytest
from scipy.stats import qmc

from nextbest.optimize.contract import Axis, Outcome
from tests.optimize.study import Study, bowl, ordinals, origins


@pytest.mark.parametrize("design", ["lhs", "sobol", "random"])
def test_single_asks_add_up_to_the_same_design_as_a_batch(design):
    singly, at_once = (Study(ordinals(8), initial_design=design) for _ in range(2))
    for _ in range(32):
        singly.ask()
    at_once.ask(32)
    assert singly.points == at_once.points


def test_a_latin_hypercube_uses_the_levels_of_every_axis_evenly():
    study = Study([*ordinals(6), Axis(12, False)]).run(bowl, 12)
    *tilts, category = np.array(study.points).T
    assert all(set(np.bincount(levels)) == {2, 3} for levels in tilts)
    assert sorted(category) == list(range(12))


@pytest.mark.parametrize("design", ["lhs", "sobol"])
@pytest.mark.parametrize("initial_trials", [0, 12])
def test_64_points_asked_before_any_result_are_spread_better_than_chance(design, initial_trials):
    study = Study(ordinals(4, size=1000), initial_design=design, initial_trials=initial_trials)
    assert set(origins(study.ask(64))) == {"initial"}
    by_chance = [qmc.discrepancy(cube) for cube in np.random.default_rng(0).random((50, 64, 4))]
    assert qmc.discrepancy((np.array(study.points) + 0.5) / 1000) < np.quantile(by_chance, 0.1)


def test_imported_results_count_towards_the_initial_trials():
    study = Study(ordinals(5)).add_random(10)
    assert origins(study.ask(4)) == ["initial", "initial", "model", "model"]


def test_excluded_and_abandoned_trials_do_not_count_towards_them():
    study = Study(ordinals(5), initial_trials=4).add_random(4)
    study.outcomes[:2] = Outcome.EXCLUDED, Outcome.ABANDONED
    assert origins(study.ask(3)) == ["initial", "initial", "model"]


def test_with_no_initial_trials_the_model_starts_at_the_first_result():
    study = Study(ordinals(5), initial_trials=0).run(bowl, 3)
    assert study.searched == [False, True, True]


def test_seeds_give_different_designs_up_to_the_largest():
    designs = [Study(ordinals(8), seed=seed).ask(4) for seed in (0, 2**32, 2**63 - 1)]
    assert len({tuple(design) for design in designs}) == 3


def test_random_search_ignores_the_results():
    rising = Study(ordinals(8), name="random").run(bowl, 30)
    falling = Study(ordinals(8), name="random").run(lambda point: -bowl(point), 30)
    assert rising.points == falling.points
