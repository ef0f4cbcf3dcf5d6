"""What `nextbest demo` does: a radio network goes through a real, private server to a safe plan."""

import itertools
import math
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

from nextbest.problems.radio import AreaNetwork, GuardedProblem, best_guarded
from nextbest.problems.radio.guarded import KEPT_COVERAGE, Configuration
from nextbest_client import Client, Plan, Study, Trial
from nextbest_client.commands.common import errors_explained, signals_as_ctrl_c
from nextbest_client.signoff import SUFFIXES, write_sign_off

STAGES = 3
LONG_SEARCH_SWEEPS = 40
GUARD = f"{1 - KEPT_COVERAGE:.0%}"


def run_demo(seed: int, cells: int, trials: int, sign_off: Path, port: int, device: str) -> None:
    """Spends `trials` simulations on the network of this seed, and some more on the plan's stages.

    In a terminal it then goes on serving, so that the dashboard can be looked at.
    """
    if sign_off.suffix.lower() not in SUFFIXES or not sign_off.parent.is_dir():
        raise typer.BadParameter("--sign-off must be .html or .xlsx, in a folder that exists.")
    console = Console(highlight=False, markup=False, soft_wrap=True)
    problem = GuardedProblem(AreaNetwork.drawn(seed, cells))
    digits = sum(math.log10(len(values)) for values in problem.values.values())
    console.print(
        f"Tuning the tilt and the power of all {cells} cells of a simulated network:\n"
        f"about 10^{digits:.0f} configurations, and time for {trials} simulations.\n"
        f"The aim is capacity, and no cell's area may lose {GUARD} of its coverage.\n"
    )
    with (
        errors_explained(),
        signals_as_ctrl_c(),
        tempfile.TemporaryDirectory(prefix="nextbest-demo-") as folder,
        Client.local(Path(folder) / "demo.db", workers=1, device=device, port=port) as client,
    ):
        study = client.create_study("demo", **problem.spec, seed=seed)
        dashboard = f"{client.private_url}/studies/{study.name}?stages={STAGES}"
        console.print(f"The simulator asks and tells. Watch the dashboard: {dashboard}")
        _search(study, problem, trials)

        console.print(f"\nCutting the plan into {STAGES} nights, and simulating each.")
        checks: list[Trial] = []
        plan = study.check_plan(problem.tell, STAGES, callback=checks.append)
        console.print(_outcomes(problem, plan))
        console.print(
            f"That took {trials} simulations, and {len(checks)} more to check the nights."
        )
        if plan.message:
            console.print(plan.message)
        write_sign_off(study, plan, sign_off)
        console.print(
            f"The sign-off has each change, each area and the rollback: {sign_off.resolve()}"
        )
        if sys.stdout.isatty():
            with suppress(KeyboardInterrupt):
                console.print(f"The dashboard stays at {dashboard} until Ctrl-C.")
                while True:
                    time.sleep(3600)


def _search(study: Study, problem: GuardedProblem, trials: int) -> None:
    """Prints a line for each safe improvement and, in a terminal, a bar below them."""
    counts, best = itertools.count(1), 0.0

    def report(trial: Trial) -> None:
        nonlocal best
        count, gain = next(counts), round(problem.gain(trial.parameters), 3)
        if gain > best and problem.kept_coverage(trial.parameters).min() >= KEPT_COVERAGE:
            best, result = gain, f"result {count:>{len(str(trials))}} of {trials}"
            print(f"  {result}: new best, capacity {gain:+.1%} with every area safe", flush=True)

    study.optimize(problem.tell, trials, callback=report)


def _outcomes(problem: GuardedProblem, plan: Plan) -> Table:
    """Each night's, and that of the optimum that heeds no guard."""
    headings = "Changes", "Capacity", "Worst area", "Its coverage", f"Areas past -{GUARD}"
    table = Table("", *(Column(each, justify="right") for each in headings), box=box.SIMPLE)

    def add(label: str, changes: int, configuration: Configuration, style: str) -> None:
        kept = problem.kept_coverage(configuration)
        table.add_row(
            label,
            str(changes),
            f"{problem.gain(configuration):+.1%}",
            problem.network.names[kept.argmin()],
            f"{kept.min() - 1:+.1%}",
            str((kept < KEPT_COVERAGE).sum()),
            style=style,
        )

    changes = Counter(change.stage for change in plan.changes)
    for stage in plan.stages:
        add(f"Night {stage.stage}", changes[stage.stage], stage.parameters, "bold")
    table.add_section()
    unguarded = best_guarded(problem, LONG_SEARCH_SWEEPS, kicks=0, guarded=False)
    changed = sum(value != problem.baseline[name] for name, value in unguarded.items())
    add("No guard", changed, unguarded, "dim")
    table.caption = "No guard: the most capacity that a long search finds if areas may lose."
    return table
