"""A circle has no seam: models and searches must not be able to tell where its levels start."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from nextbest.optimize.constraints import Wrapped
from nextbest.optimize.contract import CONTINUOUS_LEVELS, Axis
from nextbest.optimize.models.additive.polynomials import Polynomials
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.space.terms import stretch_around
from nextbest.optimize.strategy import KERNELS, load
from tests.optimize.study import CPU, Study, restarted_on_a_gpu, uneven


def circle(size):
    return Axis(size, True, period=size)


CONTINUOUS = Axis(CONTINUOUS_LEVELS, True, continuous=True, period=CONTINUOUS_LEVELS - 1)
UNEVEN = Axis(4, True, coordinates=(0, 0.1, 0.6, 1), period=4.5)


@pytest.mark.parametrize("kind", [*map(load, KERNELS)])
@pytest.mark.parametrize("size", [12, 360])
def test_no_kernel_changes_when_the_circle_is_turned(kind, size):
    space = Grid([Axis(3, False), circle(size), uneven(0, 1, 5), UNEVEN], CPU)
    kernel, rng = kind(space, None), np.random.default_rng(0)
    points = space.sample(30, rng)
    turned = points.clone()
    turned[:, 1] = (points[:, 1] + size // 3 + 1) % size
    gram = kernel.gram(points)
    assert_close(kernel.gram(turned), gram)
    assert torch.linalg.eigvalsh(gram).min() > -1e-9
    assert_close(kernel.at(points.double(), points), (gram, gram.diagonal()))
    moves = space.moves(points[:2], space.changes(50, rng))
    assert_close(kernel.at(moves, points), kernel.at(moves.points.flatten(0, 1), points))


@pytest.mark.parametrize(
    "axis", [*map(circle, (3, 4, 6, 7, 36)), UNEVEN, Axis(200, True, period=360)], ids=str
)
def test_the_features_of_a_circle_are_centred_and_orthogonal(axis):
    axes = [Axis(5, True), axis]
    polynomials = Polynomials(axes, Grid(axes, CPU))
    features = polynomials(torch.arange(axis.size)[:, None], torch.tensor([1]))[:, 0]
    assert features.mean(0).abs().max() < 1e-9
    assert_close(features.T @ features / axis.size, torch.tensor(polynomials.variances[1]).diag())
    assert not polynomials(torch.tensor([-1, -1])).any()


def test_the_features_of_a_continuous_circle_do_not_change_when_it_is_turned():
    polynomials = Polynomials([CONTINUOUS], Grid([CONTINUOUS], CPU))
    levels = torch.tensor([[0], [2**30], [2**39], [2**40 - 2**30]])
    one, other = (polynomials(each)[:, 0] for each in (levels, (levels + 12345**3) % 2**40))
    assert_close(one @ one.T, other @ other.T)
    assert (one @ one.T)[0, 3] > 0.99


def test_steps_and_balls_pass_the_seam():
    space, rng = Grid([circle(36), Axis(36, True)], CPU), np.random.default_rng(0)
    corner = torch.tensor([0, 0])
    assert [35, 0] in space.neighbours(corner[None], 99, rng).tolist()
    ball = [[0, 0], [0, 1], [0, 2], [1, 0], [1, 1], [2, 0], [34, 0], [35, 0], [35, 1]]
    assert sorted(space.ball(corner, 2, 99, rng).tolist()) == ball
    sampled = space.ball(corner, 9, 50, rng)[:, 0]
    assert (sampled > 18).any()
    assert sampled.minimum(36 - sampled).max() <= 9
    near, far = space.distance(corner[None], torch.tensor([[35, 0], [18, 0]]))[0]
    assert (near, far) == pytest.approx((np.sin(np.pi / 36), 1))


def test_a_stretch_of_levels_goes_on_across_the_seam():
    window = Wrapped(2, 33, 36)
    assert list(window) == window[:] == [0, 1, 33, 34, 35]
    assert stretch_around(1, window, circle(36)) == range(-3, 2)
    assert stretch_around(34, window, circle(36)) == range(33, 38)
    assert stretch_around(35, range(36), circle(36)) == range(17, 53)
    assert stretch_around(35, range(36), Axis(36, True)) == range(36)


@pytest.mark.parametrize(("name", "axis"), [("gbo", circle(72)), ("bo", CONTINUOUS)])
def test_a_peak_just_across_the_seam_is_found_on_any_device(name, axis):
    def hill(point):
        return np.cos(2 * np.pi * (np.array(point) / axis.period - [71 / 72, 1 / 72])).sum()

    study = Study([axis] * 2, name=name, kernel="matern" if name == "bo" else "graph")
    study.run(hill, 19)
    with restarted_on_a_gpu(study):
        study.run(hill, 1)
    assert max(study.values) > 2 - 1e-3
