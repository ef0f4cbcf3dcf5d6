"""What `make bench` runs. A new problem, size or peer is one more entry here."""

from benchmarks.methods.peers import HILL_CLIMBING, OPTUNA_GP, RANDOM_SEARCH
from benchmarks.problems import NETWORK_12
from benchmarks.regret import RegretCase
from benchmarks.speed import SpeedCase

PEERS = (OPTUNA_GP, HILL_CLIMBING, RANDOM_SEARCH)

REGRET_CASES = [
    RegretCase(NETWORK_12, seeds=range(20), checkpoints=(25, 40, 60), peers=PEERS),
]

SPEED_CASES = [
    SpeedCase(NETWORK_12, results=100, peer=OPTUNA_GP),
    SpeedCase(NETWORK_12, results=500, peer=OPTUNA_GP),
]
SPEED_ROUNDS = 50
