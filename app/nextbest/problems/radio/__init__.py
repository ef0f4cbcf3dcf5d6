"""A simulated macro network whose antennas are to be optimised. With tilts alone:

    network = RadioNetwork(seed=0, cells=63, adjustable=12)
    network.reward({cell: 8 for cell in network.cells})
    network.kpis(network.live_tilts).parts

With power and azimuth too, and a guard on every area:

    problem = GuardedProblem(AreaNetwork.drawn(seed=0, cells=63))
    problem.spec, problem.tell(problem.baseline)

Words used throughout: a *tilt* is in degrees, and a *level* is its index in `TILTS`.
"""

from nextbest.problems.radio.areas import AreaNetwork
from nextbest.problems.radio.drift import with_changed_cells, with_shifted_traffic
from nextbest.problems.radio.guarded import GuardedProblem
from nextbest.problems.radio.guarded_reference import best_guarded
from nextbest.problems.radio.network import Attribution, Kpis, RadioNetwork
from nextbest.problems.radio.propagation import TILTS
from nextbest.problems.radio.reference import best_known, random_mean

__all__ = [
    "TILTS",
    "AreaNetwork",
    "Attribution",
    "GuardedProblem",
    "Kpis",
    "RadioNetwork",
    "best_guarded",
    "best_known",
    "random_mean",
    "with_changed_cells",
    "with_shifted_traffic",
]
