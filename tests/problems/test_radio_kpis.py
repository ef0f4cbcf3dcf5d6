import numpy as np
import pytest

from nextbest.problems.radio import RadioNetwork, with_changed_cells, with_shifted_traffic
from nextbest.problems.radio.reference import annealed, best_within


@pytest.fixture(scope="module")
def network():
    return RadioNetwork(seed=2, cells=15, adjustable=12)


@pytest.mark.parametrize("by", ["area", "serving"])
def test_the_parts_of_all_cells_add_up_to_each_metric(network, by):
    tilts = network.tilts_at(np.arange(12) % 5)
    kpis = network.kpis(tilts, by)
    assert kpis.reward == network.reward(tilts)
    assert kpis.reward == pytest.approx((kpis.coverage + kpis.capacity) / 2)
    assert tuple(kpis.parts) == network.layout.cell_names
    assert sum(kpis.parts.values()) == pytest.approx(kpis.reward)
    assert sum(kpis.coverage_parts.values()) == pytest.approx(kpis.coverage)
    assert sum(kpis.capacity_parts.values()) == pytest.approx(kpis.capacity)


def test_fixed_areas_are_those_served_at_the_live_tilts(network):
    live, steep = network.live_tilts, network.live_tilts | {"S001A": 14}
    assert network.kpis(live, "area") == network.kpis(live, "serving")
    assert network.kpis(steep, "area").parts != network.kpis(steep, "serving").parts


def test_shifted_traffic_is_as_like_the_old_as_asked(network):
    def likeness(correlation):
        shifted = with_shifted_traffic(network, 0, correlation).layout.traffic
        assert shifted.sum() == pytest.approx(1)
        return np.corrcoef(np.log(shifted), np.log(network.layout.traffic))[0, 1]

    assert likeness(1) == pytest.approx(1)
    assert likeness(0) < 0.5 < likeness(0.8) < 0.95


def test_changed_cells_are_replaced_removed_and_turned(network):
    later = with_changed_cells(network, 0, share=0.25)
    before, after = (
        dict(zip(each.layout.cell_names, each.layout.cell_azimuths_deg, strict=True))
        for each in (network, later)
    )
    assert len(later.cells) == 11
    assert (len(before.keys() - after.keys()), len(after.keys() - before.keys())) == (2, 1)
    assert sum(before[cell] != after[cell] for cell in before.keys() & after.keys()) == 1
    assert 0 < later.reward(later.live_tilts) < 1


def test_long_searches_agree_with_enumeration():
    network = RadioNetwork(seed=3, cells=6, adjustable=4)
    every = np.indices((5,) * 4).reshape(4, -1).T
    rewards = np.array([network.reward_at(levels) for levels in every])
    near = (every != network.live_levels[:4]).sum(1) <= 2
    assert network.reward_at(annealed(network, sweeps=40)) == rewards.max()
    assert network.reward_at(best_within(network, 2, rounds=20)) == rewards[near].max()
