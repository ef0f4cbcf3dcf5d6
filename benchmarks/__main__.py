"""Runs the benchmarks, prints their tables, and after a full run puts them into the docs."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import report
from benchmarks.cache import Cache
from benchmarks.cases import REGRET_CASES, SPEED_CASES, SPEED_ROUNDS
from benchmarks.methods.base import Method
from benchmarks.methods.product import product
from benchmarks.progress import progress
from benchmarks.regret import RegretCase, measure_regret
from benchmarks.speed import SpeedCase, measure_speed
from nextbest_client import Client

KEPT_RESULTS = Path(__file__).parent / "results"
PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
PACKAGES = ("nextbest", "optuna", "torch")


class Part(StrEnum):
    REGRET = "regret"
    SPEED = "speed"
    PEERS = "peers"


def main(
    only: Annotated[
        Part | None, typer.Option(help="One part. 'peers' is their regret, with no server.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="How many seeds, for regret.")] = None,
    first_seed: Annotated[int, typer.Option(min=0, help="Tune on other seeds than 0-19.")] = 0,
    rounds: Annotated[int, typer.Option(min=1, help="How many to time.")] = SPEED_ROUNDS,
) -> None:
    """Compare Nextbest with its peers. Only a part run at its full size rewrites the docs."""
    regret_cases = [
        replace(case, seeds=range(first_seed, first_seed + (seeds or len(case.seeds))))
        for case in REGRET_CASES
    ]
    if only is Part.PEERS:
        print(_regret_tables(regret_cases, None))
        return
    with _served_product() as ours:
        if only is not Part.SPEED:
            tables = _regret_tables(regret_cases, ours)
            _publish(Part.REGRET, tables, full_size=regret_cases == REGRET_CASES)
        if only is not Part.REGRET:
            table = report.speed_table(
                (case, _time(case, ours, rounds), _time(case, case.peer, rounds))
                for case in SPEED_CASES
            )
            _publish(Part.SPEED, table, full_size=rounds == SPEED_ROUNDS)


@contextmanager
def _served_product() -> Iterator[Method]:
    # A study runs on one worker in any case, and with only one the warm-up is sure to reach it.
    with (
        tempfile.TemporaryDirectory(prefix="nextbest-bench-") as folder,
        Client.local(Path(folder) / "studies.db", workers=1, device="cpu") as client,
    ):
        yield product(client)


def _regret_tables(cases: list[RegretCase], ours: Method | None) -> str:
    tables = []
    for case in cases:
        methods = [ours, *case.peers] if ours else case.peers
        with progress(f"Regret on {case.family.key}", len(case.seeds) * len(methods)) as advance:
            regrets = measure_regret(case, methods, Cache(KEPT_RESULTS), advance)
        tables.append(report.regret_table(case, regrets, ours))
    return "\n\n".join(tables)


def _time(case: SpeedCase, method: Method, rounds: int) -> list[float]:
    with progress(f"{method.title} at {case.results} results", rounds) as advance:
        return measure_speed(case, method, rounds, advance)


def _publish(part: Part, tables: str, *, full_size: bool) -> None:
    content = f"{tables}\n\n{report.environment(PACKAGES)}"
    print(f"\n{content}\n", flush=True)
    if full_size:
        report.replace_section(PAGE, part, content)
        print(f"Updated {PAGE}\n", flush=True)


if __name__ == "__main__":
    typer.run(main)
