import numpy as np
import pytest

from nextbest.optimize.curves.curve import MAX_POINTS, Curve
from nextbest.optimize.curves.stopping import Experience, Run, examples_among

STEPS = np.arange(1.0, 31)


def rise(end, time=2.5, steps=STEPS):
    return end * (1 - np.exp(-steps / time)) / (1 - np.exp(-STEPS[-1] / time))


def run(values, steps=STEPS):
    return Run([Curve.of(steps[: len(values)], np.asarray(values, float))])


def experience(curves, results=None):
    results = np.array([each[-1] for each in curves] if results is None else results)[:, None]
    rows = examples_among(results)
    return Experience([run(curves[row]) for row in rows], results[rows], results.max(0)[None])


def usual(count=8, noise=0.003, seed=0):
    rng = np.random.default_rng(seed)
    ends = np.linspace(0.6, 0.8, count)
    return [rise(end, rng.uniform(2, 3)) + rng.normal(0, noise, len(STEPS)) for end in ends]


def stopped_at(known, values, steps=STEPS):
    lengths = range(1, len(values) + 1)
    stops = (steps[n - 1] for n in lengths if known.should_stop(run(values[:n], steps)))
    return next(stops, None)


def shaken(values, noise=0.003, seed=1):
    return values + np.random.default_rng(seed).normal(0, noise, len(values))


@pytest.mark.parametrize("count", [1, 3, 40])
def test_a_poor_run_is_stopped_early_and_a_leading_one_never(count):
    known = experience(usual(count))
    assert stopped_at(known, shaken(rise(0.3))) <= 6
    assert stopped_at(known, shaken(rise(0.85))) is None


@pytest.mark.parametrize("count", [2, 16])
@pytest.mark.parametrize(
    "values",
    [rise(0.9, 12), STEPS / 32, 0.95 / (1 + np.exp(5 - STEPS / 3))],
    ids=["slow", "straight", "delayed"],
)
def test_a_run_that_starts_slowly_and_ends_best_is_spared_though_none_has_before(values, count):
    known = experience(usual(count))
    assert stopped_at(known, shaken(values)) is None
    assert stopped_at(known, shaken(values / 3)) is not None


@pytest.mark.parametrize("sooner", [1, 2, 3])
def test_a_run_that_leads_the_only_completed_one_all_the_way_is_spared(sooner):
    def warming_up(end, until):
        return rise(end, 3.75, (STEPS - until).clip(0))

    known = experience([warming_up(0.893, 9)])
    assert stopped_at(known, warming_up(0.9, 9 - sooner)) is None
    assert stopped_at(known, warming_up(0.6, 9 - sooner)) < 20


def test_a_late_jump_is_waited_for_once_completed_runs_have_shown_it():
    def jumping(low, end):
        return shaken(rise(low) + (end - low) * (STEPS > 20))

    runs = [jumping(0.3, 0.8), jumping(0.5, 0.6), jumping(0.32, 0.78), jumping(0.48, 0.62)]
    assert stopped_at(experience(runs), jumping(0.28, 0.85)) is None
    assert stopped_at(experience(usual()), jumping(0.28, 0.85)) < 20


def test_a_run_that_trails_until_the_learning_rate_is_cut_is_waited_for():
    def scheduled(plateau, end, seed):
        return shaken(rise(plateau) + rise(end - plateau, 1.5, (STEPS - 15).clip(0)), seed=seed)

    known = experience([scheduled(0.66, 0.75, 2), scheduled(0.65, 0.77, 3)])
    assert stopped_at(known, scheduled(0.55, 0.9, 4)) is None
    assert 15 < stopped_at(known, scheduled(0.55, 0.6, 5)) < 22
    assert stopped_at(known, scheduled(0.2, 0.3, 6)) < 12


@pytest.mark.parametrize("at", [2, 5, 12, 20])
def test_one_bad_report_does_not_stop_the_best_run_but_a_lasting_fall_does(at):
    known, best = experience(usual()), shaken(rise(0.85))
    assert stopped_at(known, best - 0.5 * (at == STEPS)) is None
    assert at < stopped_at(known, best - 0.5 * (at <= STEPS) - 0.01 * STEPS * (at < STEPS)) < at + 6


def test_noise_delays_the_verdict_and_does_not_cost_the_best_runs():
    quiet, noisy = experience(usual()), experience(usual(noise=0.03))
    seeds = range(8)
    assert not any(stopped_at(noisy, shaken(rise(0.92), 0.03, seed)) for seed in seeds)
    late = [stopped_at(noisy, shaken(rise(0.5), 0.03, seed)) for seed in seeds]
    assert stopped_at(quiet, rise(0.5)) < np.mean(late) < 12


def test_curves_may_have_any_steps_and_lengths():
    known = experience(
        [each[:length] for each, length in zip(usual(4), (12, 30, 18, 25), strict=True)]
    )
    steps = np.cumsum(np.random.default_rng(0).uniform(0.2, 3, 25))
    assert stopped_at(known, rise(0.3, steps=steps), steps) < 12
    assert stopped_at(known, rise(0.9, steps=steps), steps) is None


def test_a_run_is_not_stopped_at_its_last_step():
    assert not experience(usual()).should_stop(run(rise(0.1)))


@pytest.mark.parametrize(("factor", "shift"), [(1e-12, 0), (1e12, 0), (1, -1e6)])
def test_units_change_nothing(factor, shift):
    known = experience([factor * each + shift for each in usual()])
    poor = shaken(rise(0.55))
    assert stopped_at(known, factor * poor + shift) == stopped_at(experience(usual()), poor)


def test_reports_that_say_nothing_of_the_results_stop_nothing():
    against = experience(usual(), results=np.linspace(0.8, 0.6, 8))
    alike = experience([rise(0.7)] * 8, results=np.linspace(0.6, 0.8, 8))
    assert stopped_at(against, rise(0.5)) is stopped_at(alike, rise(0.7)) is None


def test_where_the_result_is_the_best_value_a_run_that_falls_back_is_stopped():
    def overfitting(peak):
        return rise(peak, 1) - 0.02 * STEPS

    curves = [overfitting(peak) for peak in (0.6, 0.7, 0.8)]
    known = experience(curves, [each.max() for each in curves])
    assert stopped_at(known, overfitting(0.75)) <= 6
    assert stopped_at(known, overfitting(0.81)) is None


def test_a_run_that_blew_up_does_not_blunt_the_rule():
    assert stopped_at(experience([-(10.0**STEPS), *usual(3)]), rise(0.3)) <= 6


def test_an_estimate_is_of_the_end_and_its_error_covers_the_miss():
    known, rng = experience(usual()), np.random.default_rng(2)
    ends, misses = rng.uniform(0.3, 0.7, 40), []
    for seed, end in enumerate(ends):
        start = shaken(rise(end, rng.uniform(2, 3)), seed=seed)[:4]
        ((estimate, error),) = known.estimates(run(start))
        misses.append((abs(estimate - end), error, end - start[-1]))
    miss, error, early = np.array(misses).T
    assert miss.mean() < early.mean() / 3
    assert (miss < error).mean() > 0.6
    assert error.mean() < early.mean()


def test_a_diverged_run_is_stopped_unless_it_has_just_begun_or_others_have_recovered():
    known = experience(usual())
    assert known.should_stop(Run(run([0.9]).curves, [2]))
    assert [known.should_stop(Run([None], STEPS[:n].tolist())) for n in (2, 3)] == [False, True]
    recovered = Experience([Run(run(rise(1)).curves, [2.5])], np.ones((1, 1)), np.ones((1, 1)))
    assert [recovered.should_stop(Run(run([0.9]).curves, [at])) for at in (2, 3)] == [False, True]


@pytest.mark.filterwarnings("error")
def test_no_numbers_break_it():
    rng = np.random.default_rng(0)

    def awkward():
        count = rng.choice([1, 2, 5, 200])
        steps = np.cumsum(rng.choice([1e-3, 1, 1e9], count)) * rng.choice([1e-300, 1, 1e3])
        values = rng.choice([0, 1e-300, 1, 1.7e308]) * rng.choice([-1, 0.5, 1], count)
        return run(values, steps - steps[0] * rng.integers(2))

    for _ in range(300):
        runs = [awkward() for _ in range(rng.integers(1, 4))]
        results = rng.choice([0, 1, -1.7e308, runs[0].curves[0].values[-1]], (len(runs), 1))
        known, new = Experience(runs, results, results.max(0)[None]), awkward()
        assert known.should_stop(new) in (True, False)
        assert np.isfinite(known.estimates(new)).all()


def test_a_long_curve_is_averaged_but_keeps_its_ends_and_its_peak():
    values = np.random.default_rng(0).normal(size=1000)
    curve = Curve.of(np.arange(1000.0), values)
    assert len(curve.steps) == MAX_POINTS
    assert (*curve.values[[0, -1]], curve.peaks[-1]) == (*values[[0, -1]], values.max())
    assert curve.noise < 0.4
