"""The optimiser's own speed and memory: `python -m benchmarks.optimizer --device cuda`.

It needs the numerical packages alone, so that it runs on a GPU machine without the service.
"""

import argparse
import resource
import sys
import time
from collections.abc import Sequence
from statistics import fmean

import numpy as np
import torch

from benchmarks import report
from nextbest.optimize import contract
from nextbest.optimize.devices import pick_device
from nextbest.optimize.optimizer import Optimizer
from nextbest.problems.catalogue import PROBLEMS
from nextbest.problems.problem import Problem

# Adjustable cells, results and the trials of an ask. Smallest first, as peak memory only rises.
SIZES = [
    (12, 100, 1),
    (12, 100, 32),
    (63, 200, 1),
    (12, 500, 1),
    (12, 1_000, 1),
    (63, 1_000, 1),
    (12, 10_000, 1),
]
ROUNDS, BATCHES, WARM_UP_RESULTS = 50, 3, 30
CPU = torch.device("cpu")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Time the optimiser with no service around it.")
    parser.add_argument("--device", default="cpu", help="auto, cpu, cuda or cuda:N")
    parser.add_argument("--threads", type=_positive, default=1, help="for torch on the CPU")
    parser.add_argument("--rounds", type=_positive, default=ROUNDS, help="to time at each size")
    options = parser.parse_args(arguments)
    try:
        device = pick_device(options.device)
    except ValueError as error:
        parser.error(str(error))
    torch.set_num_threads(options.threads)

    lines = []
    for cells, results, count in SIZES:
        problem = PROBLEMS[f"network-{cells}"](0)
        rounds = options.rounds if count == 1 else min(BATCHES, options.rounds)
        seconds = {}
        for each in dict.fromkeys([device, CPU]):
            _ask_seconds(each, problem, WARM_UP_RESULTS, 1, 2)
            seconds[each] = _ask_seconds(each, problem, results, count, rounds)
        times = fmean(seconds[device]), max(seconds[device]), fmean(seconds[CPU])
        sizes = (f"{each:,}" for each in (cells, results, count))
        lines.append([*sizes, *map(report.milliseconds, times), _peak_memory(device)])
    header = ["Parameters", "Results", "Batch", "Mean ask", "Slowest", "On the CPU", "Peak memory"]
    hardware = torch.cuda.get_device_name(device) if device != CPU else "the CPU"
    print(
        f"{report.table(header, lines)}\n\n{options.rounds} rounds on {hardware}. "
        f"Torch threads: {options.threads}. {report.environment('torch')}"
    )


def _ask_seconds(
    device: torch.device, problem: Problem, results: int, count: int, rounds: int
) -> list[float]:
    """From so many random results on."""
    assert problem.graph is not None
    axes = tuple(contract.Axis(size, True) for size in problem.sizes)
    axis_of = {name: axis for axis, name in enumerate(problem.parameters)}
    pairs = np.array([(axis_of[source], axis_of[target]) for source, target in problem.graph.edges])
    weights = np.array([weight for *_, weight in problem.graph.edges(data="weight")])
    edges = contract.Edges(pairs[:, 0], pairs[:, 1], weights, problem.graph.graph.get("threshold"))
    optimizer = Optimizer(contract.Problem(axes, edges, contract.Options(), 0), device)
    rng, state, seconds = np.random.default_rng(0), None, []
    points = [problem.sample(rng) for _ in range(results)]
    values: list[float] = []
    for _ in range(rounds):
        values += map(problem.evaluate, points[len(values) :])
        history = contract.History(
            points=np.array(points),
            outcomes=np.full(len(points), contract.Outcome.COMPLETE, dtype=np.int8),
            values=np.array(values)[:, None],
            searched=np.arange(len(points)) >= results,
        )
        # Points come back as Python numbers, so an ask has waited for the GPU when it returns.
        started = time.perf_counter()
        answer = optimizer.suggest(contract.Request(history, count, len(points) - results, state))
        seconds.append(time.perf_counter() - started)
        if answer.fallback_cause:
            raise RuntimeError(f"the fit failed: {answer.fallback_cause}")
        state = answer.state
        points += [suggestion.point for suggestion in answer.suggestions]
    return seconds


def _peak_memory(device: torch.device) -> str:
    if device == CPU:
        bytes_per_unit = 1 if sys.platform == "darwin" else 1024
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit
    else:
        peak = torch.cuda.max_memory_allocated(device)
    return f"{peak / 1e6:,.0f} MB"


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


if __name__ == "__main__":
    main()
