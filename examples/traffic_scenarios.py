"""Tilt 12 antennas for five traffic scenarios: a plan for each, or one plan for the whole week."""

import argparse
import os
import tempfile
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from nextbest.problems.radio import TILTS, RadioNetwork
from nextbest.problems.scenarios import SCENARIO_WEIGHTS, traffic_scenarios, weighted_scenario
from nextbest_client import Client, ordinal


def optimise(client: Client, goal: str, trials: int) -> None:
    network = RadioNetwork(seed=0)
    scenarios = traffic_scenarios(network, seed=0)
    items = [{"name": name, "weight": weight} for name, weight in SCENARIO_WEIGHTS.items()]
    study = client.create_study(
        f"scenarios-{uuid.uuid4().hex[:8]}",
        [ordinal(cell, TILTS) for cell in network.cells],
        objectives={"reward": "maximize"},
        graph=network.graph,
        tasks={"goal": goal, "items": items},
        seed=0,
    )
    for _ in range(trials):
        if (trial := study.ask()) and trial.task:
            trial.tell(scenarios[trial.task].reward(trial.parameters))

    for best in study.all_best():
        scenario = scenarios[best.task] if best.task else weighted_scenario(scenarios)
        live, found = scenario.reward(network.live_tilts), scenario.reward(best.parameters)
        source = f"trial {best.trial}" if best.trial else "predicted"
        tilts = " ".join(f"{tilt:2}" for tilt in best.parameters.values())
        print(f"{best.task or 'all week':9}  {tilts}  reward {live:.4f} -> {found:.4f} ({source})")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--goal", choices=["per_task", "average"], default="per_task")
    parser.add_argument("--trials", type=int, default=100, help="default: 100")
    options = parser.parse_args(argv)
    with ExitStack() as stack:
        if url := os.environ.get("NEXTBEST_URL"):
            client = stack.enter_context(Client(url))
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            client = stack.enter_context(Client.local(folder / "studies.db", workers=1))
        optimise(client, options.goal, options.trials)


if __name__ == "__main__":
    main()
