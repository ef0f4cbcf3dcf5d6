"""A part of the benchmark with problems of its own kind, and a page of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.archive import Archive
from benchmarks.scope import Scope


@dataclass(frozen=True)
class Topic:
    row_keys: Sequence[str]
    #: Runs the rows that the scope chooses, at least one, and publishes their tables.
    run: Callable[[Scope, Archive], None]
