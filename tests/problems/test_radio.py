import itertools
import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from nextbest.problems.radio import TILTS, RadioNetwork, best_known, random_mean
from nextbest.problems.radio.links import LINKS_PER_PIXEL, build_links


@pytest.fixture(scope="module")
def small():
    return RadioNetwork(seed=3, cells=8, adjustable=4)


@pytest.fixture(scope="module")
def standard():
    return RadioNetwork(seed=0)


@pytest.fixture(scope="module")
def large():
    return RadioNetwork(seed=1, cells=120, adjustable=120)


def signals_by_hand(network, tilts):
    """Yields each pixel's dBm by cell name, from scalar formulas that share no code or constant."""
    layout = network.layout
    for pixel, (x, y) in enumerate(layout.pixel_positions_m):
        signals = {}
        for cell, name in enumerate(layout.cell_names):
            site = layout.cell_sites[cell]
            east, north = x - layout.site_positions_m[site, 0], y - layout.site_positions_m[site, 1]
            metres = max(math.hypot(east, north), 35)
            bearing = math.degrees(math.atan2(east, north))
            phi = math.remainder(bearing - layout.cell_azimuths_deg[cell], 360)
            theta = math.degrees(math.atan(layout.mast_heights_m[site] / metres))
            tilt = tilts.get(name, 2 + 3 * network.live_levels[cell])
            horizontal = min(12 * (phi / 70) ** 2, 25)
            vertical = min(12 * ((theta - tilt) / 7) ** 2, 20)
            gain = 17 - min(horizontal + vertical, 25)
            path_loss = 128.1 + 37.6 * math.log10(metres / 1000) + 20
            signals[name] = 18 + gain - path_loss - layout.shadowing_db[site, pixel]
        yield signals


def reward_by_hand(network, tilts):
    reward = 0
    for traffic, signals in zip(
        network.layout.traffic, signals_by_hand(network, tilts), strict=True
    ):
        *others, serving = sorted(signals.values())
        sinr = 10 ** (serving / 10) / sum(10 ** (dbm / 10) for dbm in [*others, -123])
        coverage = serving > -110 and 10 * math.log10(sinr) > -3
        reward += traffic * (coverage + min(math.log2(1 + sinr), 4.4) / 4.4) / 2
    return reward


def random_levels(network, count):
    return np.random.default_rng(0).integers(5, size=(count, len(network.cells)))


@pytest.mark.parametrize("tilts", [(2, 2, 2, 2), (14, 14, 14, 14), (5, 14, 8, 11)])
def test_reward_equals_the_formulas_applied_pixel_by_pixel(small, tilts):
    tilts = dict(zip(small.cells, tilts, strict=True))
    assert small.reward(tilts) == pytest.approx(reward_by_hand(small, tilts), rel=1e-12)


def test_adjacency_is_the_share_of_served_pixels_with_the_neighbour_within_10_db(small):
    served, overlaps = Counter(), Counter()
    for signals in signals_by_hand(small, {}):
        server = max(signals, key=signals.get)
        served[server] += 1
        overlaps.update(
            (server, cell)
            for cell, dbm in signals.items()
            if cell != server and dbm >= signals[server] - 10
        )
    expected = {edge: count / served[edge[0]] for edge, count in overlaps.items()}
    weights = {(a, b): weight for a, b, weight in small.adjacency.edges(data="weight")}
    assert weights == pytest.approx(expected)


def test_the_graph_is_the_adjacency_among_adjustable_cells(standard):
    assert tuple(standard.graph) == standard.cells
    assert standard.graph.edges == standard.adjacency.subgraph(standard.cells).edges
    assert len(standard.adjacency) == 63


def test_the_standard_layout_has_21_three_sector_sites_with_the_central_four_adjustable(standard):
    layout = standard.layout
    assert len(set(layout.cell_names)) == 63
    assert np.diff(layout.cell_azimuths_deg.reshape(21, 3)) % 360 == pytest.approx(120)
    assert set(layout.cell_sites[: len(standard.cells)]) == {0, 1, 2, 3}
    radii = np.linalg.norm(layout.site_positions_m, axis=1)
    assert radii[:4].max() < radii[6:].min()
    assert pdist(layout.site_positions_m).min() > 1100 * (1 - 2 * 0.15 * math.sqrt(2))
    assert layout.shadowing_db.std(axis=1) == pytest.approx(8)
    assert np.log(layout.traffic).std() == pytest.approx(1)
    assert {TILTS[level] for level in standard.live_levels} == {5, 8, 11}


def test_the_seed_fixes_the_network_whichever_cells_are_adjustable(standard):
    live = standard.reward(standard.live_tilts)
    same, other = RadioNetwork(seed=0, adjustable=63), RadioNetwork(seed=1)
    assert same.reward(same.live_tilts) == pytest.approx(live, rel=1e-12)
    assert other.reward(other.live_tilts) != pytest.approx(live)


def test_threads_can_share_a_network(standard):
    draws = random_levels(standard, 200)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(standard.reward_at, draws)) == list(map(standard.reward_at, draws))


def test_a_large_network_drops_far_links_at_almost_no_cost_in_accuracy(large):
    assert len(large.links.cells) == LINKS_PER_PIXEL
    exact = RadioNetwork(seed=1, cells=120, adjustable=120)
    exact.links = build_links(exact.layout, exact.live_levels, 120, links_per_pixel=120)
    assert large.reward(large.live_tilts) == pytest.approx(exact.reward(exact.live_tilts))
    for levels in random_levels(large, 3):
        assert large.reward_at(levels) == pytest.approx(exact.reward_at(levels), abs=2e-4)


def test_the_reference_values_agree_with_enumeration(small):
    rewards = {levels: small.reward_at(levels) for levels in itertools.product(range(5), repeat=4)}
    best = max(rewards, key=rewards.get)
    assert best_known(small, starts=20) == (small.tilts_at(best), rewards[best])
    values = np.array(list(rewards.values()))
    assert random_mean(small) == pytest.approx(values.mean(), abs=0.1 * values.std())


def test_coordinate_search_ends_in_a_local_optimum_of_a_large_network(large):
    tilts, reward = best_known(large, starts=1)
    for cell, tilt in itertools.product(large.cells[::12], TILTS):
        assert large.reward(tilts | {cell: tilt}) <= reward


@pytest.mark.parametrize(
    ("size", "message"),
    [
        ({"cells": 1001}, "cells must be from 1 to 1000"),
        ({"cells": 6}, r"adjustable must be from 1 to cells \(6\)"),
        ({"adjustable": 0}, "adjustable must be from 1"),
    ],
)
def test_impossible_sizes_are_refused(size, message):
    with pytest.raises(ValueError, match=message):
        RadioNetwork(seed=0, **size)


def test_wrong_tilts_are_refused_by_name(small):
    with pytest.raises(ValueError, match="tilt of S001B must be one of"):
        small.reward(small.live_tilts | {"S001B": 3})
    with pytest.raises(ValueError, match="not adjustable: S003A"):
        small.reward(small.live_tilts | {"S003A": 5})


@pytest.mark.parametrize("levels", [[0, 1, 2], [0, 1, 2, -1], [0, 1, 2, 5], [0, 1, 2, 0.5]])
def test_wrong_levels_are_refused(small, levels):
    with pytest.raises(ValueError, match="expected 4 levels from 0 to 4"):
        small.reward_at(levels)


@pytest.mark.parametrize("tilts", [(2, 2, 2, 2), (5, 14, 8, 11)])
def test_throughput_is_the_geometric_mean_over_users_who_share_their_cell(small, tilts):
    pixels, users = [], Counter()
    by_hand = signals_by_hand(small, dict(zip(small.cells, tilts, strict=True)))
    for traffic, signals in zip(small.layout.traffic, by_hand, strict=True):
        server = max(signals, key=signals.get)
        serving = 10 ** (signals.pop(server) / 10)
        sinr = serving / sum(10 ** (dbm / 10) for dbm in [*signals.values(), -123])
        users[server] += 80 * traffic
        pixels.append((traffic, server, 20 * min(math.log2(1 + sinr), 4.4)))
    expected = math.prod((rate / users[server]) ** traffic for traffic, server, rate in pixels)
    assert small.throughput_at([TILTS.index(tilt) for tilt in tilts]) == pytest.approx(expected)


def test_a_coarse_network_has_fewer_pixels_and_agrees_the_less_the_coarser_it_is():
    networks = [RadioNetwork(0, 12, resolution=metres) for metres in (45, 142, 400)]
    fine, coarse, _ = (len(each.layout.traffic) for each in networks)
    assert coarse == pytest.approx(fine / 10, rel=0.05)
    assert networks[0].live_tilts == networks[1].live_tilts == RadioNetwork(0, 12).live_tilts
    draws = np.random.default_rng(0).integers(len(TILTS), size=(40, 12))
    _, near, far = np.corrcoef([[*map(each.reward_at, draws)] for each in networks])[0]
    assert 0.999 > near > 0.9 > far
    with pytest.raises(ValueError, match="at most 131,072 can be finer"):
        RadioNetwork(0, resolution=10)
