"""Writes Markdown, and puts it between the markers of a page."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
PAGE = DOCS / "benchmarks.md"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Columns are padded, so that the table also reads well in a terminal."""
    body = list(rows)
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    lines = [header, ["-" * width for width in widths], *body]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def met(is_met: bool) -> str:
    return "yes" if is_met else "**no**"


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.1f} ms"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def environment(*packages: str) -> str:
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    return (
        f"Measured on {os.cpu_count()} logical cores of {_processor()}, {platform.system()}. "
        f"Python {platform.python_version()}, {versions}."
    )


def publish(page: Path, section: str, parts: Sequence[str], is_whole: bool) -> None:
    """Prints the parts. Only a section that is whole and at full size goes into the page."""
    content = "\n\n".join(parts)
    print(f"\n{content}\n", flush=True)
    if is_whole:
        replace_section(page, section, content)
        print(f"Updated {page}\n", flush=True)


def replace_section(page: Path, name: str, content: str) -> None:
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    before, has_begin, rest = page.read_text(encoding="utf-8").partition(begin)
    _, has_end, after = rest.partition(end)
    if not (has_begin and has_end):
        raise ValueError(f"{page} needs the lines {begin} and {end}")
    page.write_text(f"{before}{begin}\n\n{content}\n\n{end}{after}", encoding="utf-8")


def _processor() -> str:
    # On Linux, `platform` gives no more than the architecture.
    cpu_info = Path("/proc/cpuinfo")
    if cpu_info.exists() and (model := re.search(r"model name\s*: (.+)", cpu_info.read_text())):
        return model[1]
    return platform.processor() or platform.machine()
