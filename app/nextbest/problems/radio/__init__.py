"""A simulated macro network whose antenna tilts are to be optimised.

    network = RadioNetwork(seed=0, cells=63, adjustable=12)
    network.reward({cell: 8 for cell in network.cells})

Words used throughout: a *tilt* is in degrees, and a *level* is its index in `TILTS`.
"""

from nextbest.problems.radio.network import RadioNetwork
from nextbest.problems.radio.propagation import TILTS
from nextbest.problems.radio.reference import best_known, random_mean

__all__ = ["TILTS", "RadioNetwork", "best_known", "random_mean"]
