"""Turns measurements into Markdown, and puts it between the markers of a page."""

import os
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from benchmarks.methods.base import Method
from benchmarks.regret import RegretCase
from benchmarks.speed import SpeedCase


def regret_table(
    case: RegretCase, regrets: Mapping[Method, NDArray[np.float64]], product: Method | None
) -> str:
    header = ["Method", *(f"After {used}" for used in case.checkpoints), "Best known matched"]
    if product:
        header.append(f"{product.title}'s regret as a share, after {case.evaluations}")
    rows = []
    for method, regret in regrets.items():
        row = [method.title, *(_mean_and_error(regret[:, used - 1]) for used in case.checkpoints)]
        row.append(f"{np.count_nonzero(regret[:, -1] == 0)} of {len(regret)}")
        if product:
            ours, theirs = regrets[product][:, -1].mean(), regret[:, -1].mean()
            row.append(f"{ours / theirs:.3f}" if theirs and method is not product else "")
        rows.append(row)
    caption = f"**{case.family.title}**, seeds {case.seeds[0]} to {case.seeds[-1]}:"
    return f"{caption}\n\n{_table(header, rows)}"


def speed_table(timings: Iterable[tuple[SpeedCase, Sequence[float], Sequence[float]]]) -> str:
    """Takes each case with the seconds of the product's rounds and of the peer's."""
    header = ["Problem", "Results", "Nextbest: mean (slowest)", "Peer", "Peer: mean (slowest)"]
    rows = [
        [
            case.family.title,
            str(case.results),
            _mean_and_slowest(ours),
            case.peer.title,
            _mean_and_slowest(theirs),
            f"{fmean(theirs) / fmean(ours):.2f}",
        ]
        for case, ours, theirs in timings
    ]
    return _table([*header, "Peer's mean over ours"], rows)


def environment(packages: Iterable[str]) -> str:
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    return (
        f"Measured on {os.cpu_count()} logical cores of {_processor()}, {platform.system()}, "
        f"with no GPU in use. Python {platform.python_version()}, {versions}."
    )


def replace_section(page: Path, name: str, content: str) -> None:
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    before, has_begin, rest = page.read_text(encoding="utf-8").partition(begin)
    _, has_end, after = rest.partition(end)
    if not (has_begin and has_end):
        raise ValueError(f"{page} needs the lines {begin} and {end}")
    page.write_text(f"{before}{begin}\n\n{content}\n\n{end}{after}", encoding="utf-8")


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Columns are padded, so that the table also reads well in a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _mean_and_error(values: NDArray[np.float64]) -> str:
    if len(values) == 1:
        return f"{values[0]:.4f}"
    return f"{values.mean():.4f} ± {values.std(ddof=1) / np.sqrt(len(values)):.4f}"


def _mean_and_slowest(seconds: Sequence[float]) -> str:
    return f"{1000 * fmean(seconds):,.0f} ms ({1000 * max(seconds):,.0f} ms)"


def _processor() -> str:
    # On Linux, `platform` gives no more than the architecture.
    cpu_info = Path("/proc/cpuinfo")
    if cpu_info.exists() and (model := re.search(r"model name\s*: (.+)", cpu_info.read_text())):
        return model[1]
    return platform.processor() or platform.machine()
