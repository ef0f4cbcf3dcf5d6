"""The optimiser's own speed and memory: `python -m benchmarks.optimizer --device cuda`.

It needs the numerical packages alone, so that it runs on a GPU machine without the service.
"""

import argparse
import resource
import sys
from collections.abc import Sequence
from functools import partial

import torch

from benchmarks import report
from benchmarks.methods.direct import DirectSearch
from benchmarks.speed.timing import (
    BATCH,
    BATCHES,
    ROUNDS,
    Size,
    Timings,
    time_batches,
    time_rounds,
    warmed_up,
)
from nextbest.optimize.devices import pick_device

# Smallest first, as the process's peak memory can only rise.
SIZES = [
    Size("network-12", 100),
    Size("network-63", 200),
    Size("network-12", 500),
    Size("network-12", 1_000),
    Size("network-63", 1_000),
    Size("network-12", 10_000),
]
CPU = torch.device("cpu")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Time the optimiser with no service around it.")
    parser.add_argument("--device", default="cpu", help="auto, cpu, cuda or cuda:N")
    parser.add_argument("--threads", type=_positive, default=1, help="for torch on the CPU")
    parser.add_argument("--rounds", type=_positive, default=ROUNDS, help="to time at each size")
    parser.add_argument("--write", action="store_true", help="put the table into the docs")
    options = parser.parse_args(arguments)
    try:
        device = pick_device(options.device)
    except ValueError as error:
        parser.error(str(error))
    torch.set_num_threads(options.threads)

    hardware = torch.cuda.get_device_name(device) if device != CPU else "the CPU"
    content = (
        f"{_table(device, options.rounds)}\n\n{options.rounds} rounds on {hardware}. "
        f"Torch threads: {options.threads}. {report.environment('torch')}"
    )
    print(content)
    if options.write:
        report.replace_section(report.PAGE, f"optimizer-{device.type}", content)


def _table(device: torch.device, rounds: int) -> str:
    """Each line's baseline is the same work on the CPU or, when that is the device, the first."""
    cases = [*((size, 1) for size in SIZES), (SIZES[0], BATCH)]
    lines, means = [], []
    for size, count in cases:
        print(f"Timing asks for {count} on {size}", file=sys.stderr)
        timings = _time(device, size, count, rounds)
        means.append(timings.mean_ask)
        baseline = means[0] if device == CPU else _time(CPU, size, count, rounds).mean_ask
        seconds = map(report.milliseconds, (timings.mean_ask, max(timings.asks)))
        ratio = f"{timings.mean_ask / baseline:.2f}"
        lines.append([*size.cells, str(count), *seconds, ratio, _peak_memory(device)])
    against = "the first line's" if device == CPU else "the CPU's"
    header = ["Parameters", "Results", "Batch", "Mean ask", "Slowest ask", f"Mean over {against}"]
    return report.table([*header, f"Peak memory so far ({device.type})"], lines)


def _time(device: torch.device, size: Size, count: int, rounds: int) -> Timings:
    # Points come back as Python numbers, so an ask has waited for the GPU by the time it returns.
    start = partial(DirectSearch, device)
    if count == 1:
        return time_rounds(warmed_up(start, size), size.problem, rounds)
    return time_batches(warmed_up(start, size), size.problem, min(BATCHES, rounds))


def _peak_memory(device: torch.device) -> str:
    if device == CPU:
        bytes_per_unit = 1 if sys.platform == "darwin" else 1024
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit
    else:
        peak = torch.cuda.max_memory_allocated(device)
    return report.megabytes(peak)


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


if __name__ == "__main__":
    main()
