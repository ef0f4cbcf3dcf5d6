"""The test problems by name. Each name gives one problem for each seed.

    problem = PROBLEMS["pest-control"](1000)
    problem.evaluate(problem.sample(rng)), problem.best_known()

Seeds 0 to 99 are kept for reported figures. Tune on those from `FIRST_TUNING_SEED` on.
"""

from collections.abc import Callable

from nextbest.problems.contamination import contamination
from nextbest.problems.ising import ising_grid
from nextbest.problems.labs import labs
from nextbest.problems.networks import network_reward, network_throughput
from nextbest.problems.pest_control import pest_control
from nextbest.problems.problem import Problem, with_moved_optimum, with_noise
from nextbest.problems.quadratic import binary_quadratic

FIRST_TUNING_SEED = 1000

PROBLEMS: dict[str, Callable[[int], Problem]] = {
    "network-12": lambda seed: network_reward(seed, 12),
    "network-12-throughput": lambda seed: network_throughput(seed, 12),
    "network-12-noisy": lambda seed: with_noise(network_reward(seed, 12), 0.3),
    "network-63": lambda seed: network_reward(seed, 63),
    "binary-quadratic": binary_quadratic,
    "pest-control": lambda seed: with_moved_optimum(pest_control(), seed),
    "contamination": lambda seed: with_moved_optimum(contamination(), seed),
    "labs-50": lambda seed: with_moved_optimum(labs(), seed),
    "ising": ising_grid,
}
