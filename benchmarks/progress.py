"""Progress on standard error: a bar in a terminal, and a line for each tenth in a log."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

T = TypeVar("T")


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields what to call after each step."""
    console = Console(stderr=True, highlight=False)
    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        # A thread that redraws the bar would take its time from the rounds being measured.
        auto_refresh=False,
    )
    task = bar.add_task(label, total=total)
    done = 0

    def advance() -> None:
        nonlocal done
        done += 1
        bar.update(task, completed=done, refresh=True)
        if not console.is_terminal and done < total and done % max(1, total // 10) == 0:
            console.print(f"{label}: {done} of {total}", markup=False, soft_wrap=True)

    with bar:
        yield advance


def tracked(label: str, items: Sequence[T]) -> Iterator[T]:
    with progress(label, len(items)) as advance:
        for item in items:
            yield item
            advance()
