"""Results that depend on no machine, computed once and kept as JSON."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Cache:
    """One file for each name, one line for each key, so that changes make small diffs."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, name: str, key: str, version: str, compute: Callable[[], T]) -> T:
        """The kept value if it has this version; else computes one, which replaces it."""
        path = self._folder / f"{name}.json"
        entries = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        if key not in entries or entries[key]["version"] != version:
            entries[key] = {"version": version, "value": compute()}
            _write(path, entries)
        return cast(T, entries[key]["value"])


def _write(path: Path, entries: dict[str, Any]) -> None:
    lines = [f"{json.dumps(key)}: {json.dumps(entry)}" for key, entry in entries.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    # Renaming is atomic, so an interrupted run keeps everything that it had finished.
    partial = path.with_suffix(".partial")
    partial.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    partial.replace(path)
