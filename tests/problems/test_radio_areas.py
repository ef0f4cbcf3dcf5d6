import itertools
import math
from collections import defaultdict

import numpy as np
import pytest

from nextbest.problems.radio import AreaNetwork, GuardedProblem, RadioNetwork, best_guarded, signals
from nextbest.problems.radio.layout import draw_layout
from nextbest.spec.study import StudySpec


def user_kpis(signals_dbm, noise_dbm):
    *others, serving = sorted(10 ** (dbm / 10) for dbm in signals_dbm)
    sinr = serving / (sum(others) + 10 ** (noise_dbm / 10))
    coverage = 1 / (1 + (1e-11 / serving) ** 2) / (1 + (10**-0.3 / sinr) ** 2)
    return np.array([coverage, min(math.log2(1 + sinr), 4.4) / 4.4])


def signal_by_hand(layout, pixel, cell, values):
    site = int(cell.site[1:]) - 1
    east, north = layout.pixel_positions_m[pixel] - layout.site_positions_m[site]
    metres = max(math.hypot(east, north), 35)
    azimuth = values.get(f"{cell.name}.azimuth", cell.azimuth)
    phi = math.remainder(math.degrees(math.atan2(east, north)) - azimuth, 360)
    theta = math.degrees(math.atan(layout.mast_heights_m[site] / metres))
    vertical = min(12 * ((theta - values.get(f"{cell.motor}.tilt", cell.tilt)) / 7) ** 2, 20)
    gain = 17 - min(12 * (phi / 70) ** 2 + vertical, 25)
    loss = 148.1 + 37.6 * math.log10(metres / 1000) - 8 * (cell.band == "L08")
    power = values.get(f"{cell.name}.power", 43) - 25
    return power + gain - loss - layout.shadowing_db[site, pixel]


def test_each_areas_kpis_equal_the_formulas_applied_pixel_by_pixel():
    network, layout = AreaNetwork.drawn(3, 16, bands=2), RadioNetwork(3, 8, 8).layout
    values = {"S001A.tilt": 3.3, "S002B_L08.power": 47.5, "S003A_L21.azimuth": 355}
    expected = defaultdict(float)
    for band, pixel in itertools.product(["L21", "L08"], range(len(layout.traffic))):
        cells = [cell for cell in network.cells if cell.band == band]
        owner = max(cells, key=lambda cell: signal_by_hand(layout, pixel, cell, {}))
        heard = [signal_by_hand(layout, pixel, cell, values) for cell in cells]
        expected[owner.name] += layout.traffic[pixel] / 2 * user_kpis(heard, -123)
    tell = GuardedProblem(network, azimuth=True).tell(values)
    for name, part in tell["parts"].items():
        assert [part["coverage"], part["capacity"]] == pytest.approx(expected[name], rel=1e-4)
    assert list(tell["metrics"].values()) == pytest.approx(sum(expected.values()), rel=1e-5)


def test_power_is_added_to_a_map_as_decibels():
    maps = np.array([[[-90, -120], [-100, -112]], [[-95, -99], [np.nan, -105]]])
    problem = GuardedProblem(AreaNetwork.of_maps(maps, [3, 6], np.array([1.0, 3.0]), -118))
    assert problem.baseline["cell01.tilt"] == 6
    parts = problem.tell({"cell01.tilt": 3, "cell02.power": 37})["parts"]
    assert list(parts["cell01"].values()) == pytest.approx(user_kpis([-90], -118) / 4)
    assert list(parts["cell02"].values()) == pytest.approx(user_kpis([-120, -111], -118) * 3 / 4)
    with pytest.raises(ValueError, match=r"maps only for the tilts \(3, 6\)"):
        problem.tell({"cell01.tilt": 4})


def test_far_links_are_dropped_at_almost_no_cost_in_accuracy(monkeypatch):
    problem, rng = GuardedProblem(AreaNetwork.drawn(1, 210)), np.random.default_rng(0)
    assert len(problem.network.signals.cells) == 63
    monkeypatch.setattr(signals, "NEAREST_SITES", 70)
    monkeypatch.setattr(signals, "LINKED_SITES", 70)
    exact = GuardedProblem(AreaNetwork.drawn(1, 210))
    values = {name: int(rng.choice(own)) for name, own in problem.values.items()}
    assert problem.tell(values)["metrics"] == pytest.approx(exact.tell(values)["metrics"], abs=2e-3)


def test_in_a_huge_network_only_distant_sites_share_their_shadowing():
    layout = draw_layout(1050, np.random.default_rng(0))
    assert len(layout.shadowing_db) == 64
    distances = np.linalg.norm(layout.site_positions_m - layout.site_positions_m[:, None], axis=2)
    shared = np.triu(layout.site_fields == layout.site_fields[:, None], 1)
    assert distances[shared].min() > 8000


def test_the_spec_is_valid_and_ties_two_bands_to_one_tilt():
    problem = GuardedProblem(AreaNetwork.drawn(0, 12, bands=2), azimuth=True, budget=7)
    spec = StudySpec(name="bands", **problem.spec)
    assert len(spec.parameters) == 6 + 2 * 12
    assert [group.parameters for group in spec.groups[:2]] == [
        ["S001A.tilt", f"S001A_{band}.power", f"S001A_{band}.azimuth"] for band in ("L21", "L08")
    ]
    assert {(edge.source[-3:], edge.target[-3:]) for edge in spec.graph.edges} == {
        ("L21", "L21"),
        ("L08", "L08"),
    }
    assert problem.cost(problem.baseline | {"S001A.tilt": 14, "S001B_L08.power": 37}) == 4


@pytest.fixture(scope="module")
def every_result():
    """Of three cells on maps: the network, and each configuration's gain, safety and cost."""
    maps = np.random.default_rng(0).normal(-106, 7, (3, 2, 30))
    problem = GuardedProblem(AreaNetwork.of_maps(maps, [3, 6], np.ones(30), -123))
    every = itertools.product(*problem.values.values())
    return problem.network, [
        (problem.gain(each), problem.kept_coverage(each).min() >= 0.98, problem.cost(each))
        for each in (dict(zip(problem.values, values, strict=True)) for values in every)
    ]


def test_the_reference_agrees_with_enumeration_under_each_rule(every_result):
    network, results = every_result
    found = []
    for guarded, budget in (False, None), (True, None), (True, 4):
        problem = GuardedProblem(network, budget=budget)
        found.append(problem.gain(best_guarded(problem, sweeps=20, kicks=3, guarded=guarded)))
        assert found[-1] == max(
            gain
            for gain, is_safe, cost in results
            if (is_safe or not guarded) and cost <= (budget or math.inf)
        )
    assert found[0] > found[1] > found[2]


@pytest.mark.parametrize("budget", [None, 8])
def test_the_reference_is_safe_and_no_single_change_improves_it(budget):
    problem = GuardedProblem(AreaNetwork.drawn(2, 14), budget=budget)
    best = best_guarded(problem, sweeps=8, kicks=1)

    def is_allowed(each):
        is_safe = problem.kept_coverage(each).min() >= 0.98
        return is_safe and problem.cost(each) <= (budget or math.inf)

    assert is_allowed(best)
    assert (gain := problem.gain(best)) > 0.03
    near = (best | {name: value} for name, own in problem.values.items() for value in own)
    assert not any(problem.gain(each) > gain and is_allowed(each) for each in near)
