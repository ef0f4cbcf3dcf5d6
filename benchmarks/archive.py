"""Runs and reference values, computed once and kept as JSON. Neither depends on the machine.

There is a file for each problem and method, and a line for each seed, so that diffs stay small.
"""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from nextbest.problems.catalogue import FIRST_TUNING_SEED

COMMITTED = Path(__file__).parent / "results"
"""For what a clone should not have to compute again: peers and references on reporting seeds."""
SCRATCH = Path(__file__).parent.parent / ".benchmark_cache"
"""For the rest, which goes out of date with every change to the product."""


@dataclass(frozen=True)
class Entry:
    #: Like `problem/method`.
    name: str
    seed: int
    #: Of all that the value depends on.
    version: str
    lasts: bool

    @property
    def path(self) -> Path:
        is_committed = self.lasts and self.seed < FIRST_TUNING_SEED
        return (COMMITTED if is_committed else SCRATCH) / f"{self.name}.json"

    def read(self) -> Any:
        """None, unless it is kept in this version."""
        kept = self._entries().get(str(self.seed), {})
        return kept["value"] if kept.get("version") == self.version else None

    def write(self, value: Any) -> None:
        entries = self._entries() | {str(self.seed): {"version": self.version, "value": value}}
        lines = [f'"{key}": {json.dumps(entries[key])}' for key in sorted(entries, key=int)]
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # Renaming is atomic, so an interrupted pass keeps everything that it had finished.
        partial = self.path.with_suffix(f".{os.getpid()}.partial")
        partial.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
        partial.replace(self.path)

    def _entries(self) -> dict[str, Any]:
        return json.loads(self.path.read_text(encoding="utf-8")) if self.path.exists() else {}


@dataclass(frozen=True)
class Reference:
    """What is known of a problem from a long search on it, such as the two ends of regret."""

    folder: str
    fingerprint: Callable[[int], str]
    search: Callable[[int], Any]

    def entry(self, seed: int) -> Entry:
        return Entry(f"{self.folder}/reference", seed, self.fingerprint(seed), lasts=True)

    def __call__(self, seed: int) -> Any:
        if (entry := self.entry(seed)).read() is None:
            entry.write(self.search(seed))
        return entry.read()


def short_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


@cache
def product_version() -> str:
    """Of the source of the server and the client."""
    specs = map(find_spec, ["nextbest", "nextbest_client"])
    folders = [Path(spec.origin).parent for spec in specs if spec and spec.origin]
    paths = (path for folder in folders for path in sorted(folder.rglob("*.py")))
    return short_digest("".join(path.read_text(encoding="utf-8") for path in paths))
