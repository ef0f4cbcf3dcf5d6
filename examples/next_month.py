"""Tune 12 antennas, let a month pass, and tune them again with and without the first study."""

import argparse
import os
import tempfile
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from nextbest.problems.radio import TILTS, RadioNetwork, with_changed_cells, with_shifted_traffic
from nextbest_client import Client, Study, ordinal


def tune(
    client: Client, title: str, network: RadioNetwork, trials: int, earlier: Study | None = None
) -> Study:
    study = client.create_study(
        f"month-{uuid.uuid4().hex[:8]}",
        [ordinal(cell, TILTS) for cell in network.cells],
        objectives={"reward": "maximize"},
        graph=network.graph,
        warm_start=earlier,
        seed=0,
    )
    study.optimize(network.reward, trials)
    if (best := study.best()) and best.metrics:
        print(f"{title}: reward {best.metrics['reward']:.4f} after {trials} trials")
    return study


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=60, help="of the first study; default: 60")
    trials = parser.parse_args(argv).trials
    network = RadioNetwork(seed=0)
    later = with_shifted_traffic(with_changed_cells(network, seed=0), seed=0)
    with ExitStack() as stack:
        if url := os.environ.get("NEXTBEST_URL"):
            client = stack.enter_context(Client(url))
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            client = stack.enter_context(Client.local(folder / "studies.db", workers=1))
        first = tune(client, "This month", network, trials)
        tune(client, "Next month, from nothing", later, trials // 4)
        tune(client, "Next month, warm-started", later, trials // 4, first)


if __name__ == "__main__":
    main()
