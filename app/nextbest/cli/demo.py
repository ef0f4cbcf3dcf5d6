"""`nextbest demo`: four simulators tune a radio network through a real, private server."""

import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Column, Table

from nextbest.problems.radio import TILTS, RadioNetwork, best_known
from nextbest_client import Best, Client, NextbestError, Study, Trial, ordinal

DEFAULT_SEED = 0
DEFAULT_TRIALS = 60

SIMULATORS = 4
# A simulation takes under a millisecond. Pauses stand in for a real one's uneven run times, so
# that results come back out of order.
RUN_SECONDS = (0.1, 0.7)
RANDOM_SEARCH_RUNS = 200
LONG_SEARCH_STARTS = 50


def run_demo(seed: int, trials: int, device: str) -> None:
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
    with _private_server(device) as client:
        study = client.create_study(
            "demo",
            [ordinal(cell, TILTS) for cell in network.cells],
            objectives={"reward": "maximize"},
            graph=network.graph,
            baseline=network.live_tilts,
            seed=seed,
        )
        dashboard = f"{client.url}/studies/{study.name}"
        console.print(f"{SIMULATORS} simulators ask and tell. Watch the dashboard: {dashboard}")
        study.import_trials([{"parameters": network.live_tilts, "value": live_reward}])
        _run_simulators(console, study, network, trials, seed)
        best = study.best()
        assert best is not None, "the live result was imported"
        console.print(_tilts_table(network, best))
        console.print(_rewards_table(network, best, trials))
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


@contextmanager
def _private_server(device: str) -> Iterator[Client]:
    # By default SIGTERM skips all clean-up, which would leave the database behind.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="nextbest-demo-") as folder,
            Client.local(Path(folder) / "demo.db", workers=1, device=device) as client,
        ):
            yield client
    except NextbestError as error:
        raise SystemExit(f"Error: {error}") from None
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def _run_simulators(
    console: Console, study: Study, network: RadioNetwork, trials: int, seed: int
) -> None:
    def simulate(seconds: float) -> Trial:
        trial = study.ask(worker=threading.current_thread().name)
        assert trial is not None, "the study has no budget, and is far from exhausted"
        time.sleep(seconds)
        return trial.tell(network.reward(trial.parameters))

    run_times = np.random.default_rng(seed).uniform(*RUN_SECONDS, trials)
    simulators = ThreadPoolExecutor(SIMULATORS, "simulator")
    try:
        runs = as_completed([simulators.submit(simulate, seconds) for seconds in run_times])
        _show_progress(
            console, (run.result() for run in runs), trials, network.reward(network.live_tilts)
        )
    finally:
        # After Ctrl-C, only the simulations under way finish, while their server is still up.
        simulators.shutdown(cancel_futures=True)


def _show_progress(
    console: Console, finished: Iterable[Trial], total: int, live_reward: float
) -> None:
    """Prints a line for each improvement and, in a terminal, a bar below them."""
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    best = live_reward
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        for count, trial in enumerate(bar.track(finished, total), start=1):
            if (reward := trial.metrics["reward"]) > best:
                if f"{reward:.4f}" != f"{best:.4f}":
                    console.print(
                        f"  result {count:>{len(str(total))}} of {total}: "
                        f"new best {reward:.4f} ({reward / live_reward - 1:+.2%})"
                    )
                best = reward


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
