"""Find the tilts at which a network's coverage can rise only at the cost of its capacity."""

import argparse
import os
import tempfile
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from nextbest.problems.radio import TILTS, RadioNetwork
from nextbest_client import Client, ordinal


def optimise(client: Client, trials: int) -> None:
    network = RadioNetwork(seed=0)
    study = client.create_study(
        f"trade-off-{uuid.uuid4().hex[:8]}",
        [ordinal(cell, TILTS) for cell in network.cells],
        objectives={"coverage": "maximize", "capacity": "maximize"},
        graph=network.graph,
        seed=0,
    )
    for _ in range(trials):
        if trial := study.ask():
            kpis = network.kpis(trial.parameters)
            trial.tell({"coverage": kpis.coverage, "capacity": kpis.capacity})
    print("Trial  Coverage  Capacity  Tilts")
    for best in study.all_best():
        if metrics := best.metrics:
            tilts = " ".join(f"{tilt:2}" for tilt in best.parameters.values())
            print(
                f"{best.trial:5}  {metrics['coverage']:8.4f}  {metrics['capacity']:8.4f}  {tilts}"
            )


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=60, help="default: 60")
    trials = parser.parse_args(argv).trials
    with ExitStack() as stack:
        if url := os.environ.get("NEXTBEST_URL"):
            client = stack.enter_context(Client(url))
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            client = stack.enter_context(Client.local(folder / "studies.db", workers=1))
        optimise(client, trials)


if __name__ == "__main__":
    main()
