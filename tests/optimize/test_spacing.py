"""An uneven axis is some of the levels of a finer, even one, and must be measured as those."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from nextbest.optimize.contract import Axis
from nextbest.optimize.models.kernels.graph import GraphKernel
from nextbest.optimize.models.kernels.stationary import MaternKernel
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.strategy import KERNELS, load
from tests.optimize.study import CPU, Study, restarted_on_a_gpu, uneven

KEPT = (0, 1, 2, 7, 10)
AXES = (Axis(1, True), uneven(*KEPT), Axis(3, False), Axis(4, True), uneven(*KEPT))
SPACE = Grid(AXES, CPU)
FINE = Grid([Axis(11, True) if axis.coordinates else axis for axis in AXES], CPU)


def test_distances_are_those_of_the_finer_axis():
    points = SPACE.sample(20, np.random.default_rng(0))
    fine = points.clone()
    fine[:, [0, 3]] = torch.tensor(KEPT)[points[:, [0, 3]]]
    assert_close(SPACE.distance(points, points), FINE.distance(fine, fine))
    assert_close(MaternKernel(SPACE).gram(points), MaternKernel(FINE).gram(fine))


def test_positions_follow_straight_lines_up_to_the_ends():
    positions = torch.tensor([[2.5, 1, 1.5, 4], [0, 0, 3, 3.25]], dtype=torch.float64)
    places = SPACE.spacing(positions.requires_grad_())
    (slopes,) = torch.autograd.grad(places.sum(), positions)
    assert_close(places, places.new_tensor([[1.8, 1, 1.5, 4], [0, 0, 3, 3.1]]))
    assert_close(slopes, places.new_tensor([[2, 1, 1, 1.2], [0.4, 1, 1, 1.2]]))


@pytest.mark.parametrize("kind", [*map(load, KERNELS)])
@pytest.mark.parametrize("last", [[], range(11, 40)], ids=["short", "long"])
def test_every_kernel_sees_a_wide_gap_as_wide(kind, last):
    kernel = kind(Grid([uneven(*KEPT, *last)], CPU), None)
    if kind is GraphKernel:  # Its rough term is the same across any gap.
        kernel.axes.log_roughness.data.fill_(-4.6)
    points = torch.arange(4)[:, None]
    gram = kernel.gram(points)
    narrow, wide = (gram[a, a] + gram[a + 1, a + 1] - 2 * gram[a, a + 1] for a in (1, 2))
    assert wide > 5 * narrow > 0
    assert_close(kernel.at(points.double(), points), (gram, gram.diagonal()))


@pytest.mark.parametrize("name", ["gbo", "bo", "naive-bo"])
def test_the_top_of_a_function_of_the_sizes_is_found_on_any_device(name):
    def hill(point):
        return -((KEPT[point[1]] - 6) ** 2) - (KEPT[point[4]] - 1) ** 2 - (point[3] - 2) ** 2

    study = Study(AXES, name=name, kernel="matern" if name == "bo" else "graph").run(hill, 17)
    with restarted_on_a_gpu(study):
        study.run(hill, 1)
    assert max(study.values) == -1
