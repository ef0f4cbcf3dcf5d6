"""Tables: the detailed ones that are printed, and the lines of the manual's summaries."""

import itertools
import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from benchmarks.estimates import Estimate, Pairing
from benchmarks.rows import Figure, Line, Row, Run, Runs

DOCS = Path(__file__).parent.parent / "docs"
PAGE = DOCS / "benchmarks.md"
FEWEST_RIVAL_SEEDS = 5
"""A peer with fewer, and fewer than ours, is printed but is not taken for the best."""


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Columns are padded, so that the table also reads well in a terminal."""
    body = list(rows)
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    lines = [header, ["-" * width for width in widths], *body]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def details(results: Sequence[tuple[Row, Runs]]) -> str:
    """Rows in a run that have the same figures share a table."""
    parts = []
    for titles, group in itertools.groupby(results, lambda each: _titles(each[0])):
        own = list(group)
        header = ["Row", "Method", "Seeds", *titles, "First over this", "First less this"]
        parts.append(table(header, (line for each in own for line in _detail_lines(*each))))
        parts += [f"{row.key}: {row.note}" for row, _ in own if row.note]
    return "".join(f"\n{part}\n" for part in parts)


def _titles(row: Row) -> list[str]:
    return [figure.title for figure in row.figures]


def _detail_lines(row: Row, runs: Runs) -> Iterable[list[str]]:
    first, figure = next(iter(runs.values()), ()), row.figures[0]
    for method, own in runs.items():
        cells = [
            f"{Estimate.of(each.over(own), each.summary):{each.format}}" for each in row.figures
        ]
        against = ["", ""]
        if own is not first:
            pairing = _paired(figure, [(first, own)])
            difference = pairing.difference
            standing = "ahead" if (difference.value > 0) == figure.higher_is_better else "behind"
            standing = f", {standing if pairing.is_clear else 'level'}" * (len(pairing.ours) > 1)
            against = [f"{pairing.share:.3f}", f"{difference:+{figure.format}}{standing}"]
        yield [row.key, method.title, str(len(own)), *cells, *against]


def _paired(figure: Figure, rows: Iterable[tuple[Sequence[Run], Sequence[Run]]]) -> Pairing:
    """On the seeds that both have run. Every method's start at the same one."""
    pairs = (pair for ours, theirs in rows for pair in zip(ours, theirs, strict=False))
    ours, theirs = zip(*pairs, strict=True)
    return Pairing(figure.over(ours), figure.over(theirs), figure.summary)


def summary_cells(line: Line, figures: Sequence[Figure], rows: Sequence[Runs]) -> list[str]:
    """Our figure; the best rival, its figure and our share of that; and our further figures.

    In each row the first method is ours. A share is bold where the difference is clear.
    """
    first, *further = (figures[place] for place in line.figures)
    by_title = [{method.title: own for method, own in runs.items()} for runs in rows]
    own_title, *others = by_title[0]

    def shown(figure: Figure, title: str) -> str:
        values = figure.over([run for row in by_title for run in row[title]])
        return format(figure.summary(values), figure.format)

    def has_enough(title: str) -> bool:
        fewest = (min(FEWEST_RIVAL_SEEDS, len(row[own_title])) for row in by_title)
        return all(len(row.get(title, ())) >= n for row, n in zip(by_title, fewest, strict=True))

    pairings = {
        title: _paired(first, ((row[own_title], row[title]) for row in by_title))
        for title in filter(has_enough, others)
    }
    rival = []
    if pairings:
        # Where ours is 0, so is every share, and the lowest of their figures decides.
        best = max(pairings, key=lambda t: (pairings[t].share, -first.summary(pairings[t].theirs)))
        share = f"{pairings[best].share:.2f}"
        rival = [best, shown(first, best), f"**{share}**" if pairings[best].is_clear else share]
    return [shown(first, own_title), *rival, *(shown(each, own_title) for each in further)]


def publish(line: Line, figures: Sequence[Figure], rows: Sequence[Runs]) -> None:
    """Cells of the manual's line that are not computed, such as a paper's figure, stay."""
    cells, text = summary_cells(line, figures, rows), PAGE.read_text(encoding="utf-8")
    found = re.search(rf"^\| {re.escape(line.title)} \|(.*)\|$", text, re.MULTILINE)
    if not found:
        raise ValueError(f"{PAGE} needs a table with a line for {line.title!r}")
    kept = [cell.strip() for cell in found[1].split("|")]
    if line.column is None:
        kept[: len(cells)] = cells
    else:
        kept[line.column] = f"{cells[0]} ({cells[3]})"
    new = f"| {' | '.join([line.title, *kept])} |"
    text = text[: found.start()] + new + text[found.end() :]
    hardware = environment("torch", "optuna")
    text = re.sub(r"^Measured on .*$", lambda _: hardware, text, count=1, flags=re.MULTILINE)
    PAGE.write_text(text, encoding="utf-8")


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.1f} ms"


def environment(*packages: str) -> str:
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    return (
        f"Measured on {os.cpu_count()} logical cores of {_processor()}, {platform.system()}. "
        f"Python {platform.python_version()}, {versions}."
    )


def _processor() -> str:
    # On Linux, `platform` gives no more than the architecture.
    cpu_info = Path("/proc/cpuinfo")
    if cpu_info.exists() and (model := re.search(r"model name\s*: (.+)", cpu_info.read_text())):
        return model[1]
    return platform.processor() or platform.machine()
