"""`nextbest demo`: four simulators tune a radio network through a real, private server."""

import itertools
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Column, Table

from nextbest.problems.radio import TILTS, RadioNetwork, best_known
from nextbest_client import Best, Client, Study, Trial, ordinal
from nextbest_client.commands.common import errors_explained, signals_as_ctrl_c

SIMULATORS = 4
# A simulation takes under a millisecond. Pauses stand in for a real one's uneven run times, so
# that results come back out of order.
RUN_SECONDS = (0.1, 0.7)
RANDOM_SEARCH_RUNS = 200
LONG_SEARCH_STARTS = 50


def run_demo(seed: int, trials: int, port: int, device: str) -> None:
    """Spends `trials` simulations on the network of this seed, and prints how it went.

    In a terminal it then goes on serving, so that the dashboard can be looked at.
    """
    console = Console(highlight=False, markup=False, soft_wrap=True)
    network = RadioNetwork(seed)
    live_reward = network.reward(network.live_tilts)
    console.print(
        f"Tuning the antenna tilts of {len(network.cells)} cells in a simulated network of "
        f"{len(network.layout.cell_names)}:\n"
        f"{len(TILTS) ** len(network.cells):,} configurations, and time for {trials} simulations.\n"
        f"The reward is the mean of coverage and capacity. The live tilts earn {live_reward:.4f}.\n"
    )
    with (
        errors_explained(),
        signals_as_ctrl_c(),
        tempfile.TemporaryDirectory(prefix="nextbest-demo-") as folder,
        Client.local(Path(folder) / "demo.db", workers=1, device=device, port=port) as client,
    ):
        study = client.create_study(
            "demo",
            [ordinal(cell, TILTS) for cell in network.cells],
            objectives={"reward": "maximize"},
            graph=network.graph,
            baseline=network.live_tilts,
            seed=seed,
        )
        dashboard = f"{client.private_url}/studies/{study.name}"
        console.print(f"{SIMULATORS} simulators ask and tell. Watch the dashboard: {dashboard}")
        study.import_trials([{"parameters": network.live_tilts, "value": live_reward}])
        _run_simulators(study, network, trials, seed)
        best = study.best()
        assert best is not None, "the live result was imported"
        console.print(_tilts_table(network, best))
        console.print(_rewards_table(network, best, trials))
        if best.message:
            console.print(best.message)
        if sys.stdout.isatty():
            with suppress(KeyboardInterrupt):
                console.print(f"The dashboard stays at {dashboard} until Ctrl-C.")
                while True:
                    time.sleep(3600)


def random_search_reward(network: RadioNetwork, trials: int) -> float:
    """The mean over many runs of the best among `trials` random configurations and the live one."""
    rng = np.random.default_rng(0)
    live_reward = network.reward(network.live_tilts)
    runs = rng.integers(len(TILTS), size=(RANDOM_SEARCH_RUNS, trials, len(network.cells)))
    return float(np.mean([max([live_reward, *map(network.reward_at, run)]) for run in runs]))


def _run_simulators(study: Study, network: RadioNetwork, trials: int, seed: int) -> None:
    """Prints a line for each improvement and, in a terminal, a bar below them."""
    rng, counts = np.random.default_rng(seed), itertools.count(1)
    best = live_reward = network.reward(network.live_tilts)

    def simulate(tilts: dict[str, int]) -> float:
        time.sleep(rng.uniform(*RUN_SECONDS))
        return network.reward(tilts)

    def report(trial: Trial) -> None:
        nonlocal best
        count, reward = next(counts), trial.metrics["reward"]
        if round(reward, 4) > round(best, 4):
            best = reward
            result = f"result {count:>{len(str(trials))}} of {trials}"
            print(f"  {result}: new best {best:.4f} ({best / live_reward - 1:+.2%})", flush=True)

    study.optimize(simulate, trials, parallel=SIMULATORS, callback=report)


def _tilts_table(network: RadioNetwork, best: Best) -> Table:
    table = _table("Cell", "Live tilt", "Recommended", "Change")
    for cell, live in network.live_tilts.items():
        tilt = best.parameters[cell]
        table.add_row(cell, str(live), str(tilt), f"{tilt - live:+}" if tilt != live else "")
    return table


def _rewards_table(network: RadioNetwork, best: Best, trials: int) -> Table:
    live_reward = network.reward(network.live_tilts)
    rewards = {
        "Live tilts": live_reward,
        f"Random search, {trials} simulations (mean of {RANDOM_SEARCH_RUNS} runs)": (
            random_search_reward(network, trials)
        ),
        f"Nextbest, {trials} simulations": network.reward(best.parameters),
        "Long search, thousands of simulations": best_known(network, LONG_SEARCH_STARTS)[1],
    }
    table = _table("", "Reward", "Gain")
    for label, reward in rewards.items():
        gain = f"{reward / live_reward - 1:+.2%}"
        table.add_row(label, f"{reward:.4f}", gain, style="bold" if "Nextbest" in label else None)
    return table


def _table(label: str, *numbers: str) -> Table:
    return Table(label, *(Column(title, justify="right") for title in numbers), box=box.SIMPLE)
