"""A simulated macro network whose antenna tilts are to be optimised.

    network = RadioNetwork(seed=0, cells=63, adjustable=12)
    network.reward({cell: 8 for cell in network.cells})
    network.kpis(network.live_tilts).parts

Words used throughout: a *tilt* is in degrees, and a *level* is its index in `TILTS`.
"""

from nextbest.problems.radio.drift import with_changed_cells, with_shifted_traffic
from nextbest.problems.radio.network import Attribution, Kpis, RadioNetwork
from nextbest.problems.radio.propagation import TILTS
from nextbest.problems.radio.reference import best_known, random_mean

__all__ = [
    "TILTS",
    "Attribution",
    "Kpis",
    "RadioNetwork",
    "best_known",
    "random_mean",
    "with_changed_cells",
    "with_shifted_traffic",
]
