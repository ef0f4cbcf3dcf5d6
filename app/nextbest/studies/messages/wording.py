"""Names, lists and counts, as messages give them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from nextbest.errors import brief
from nextbest.spec import fields
from nextbest.studies.results.replicates import Task

Key = TypeVar("Key")
Item = TypeVar("Item")

MAX_NAMED = 5


def ending_of(status: str) -> str:
    """What befell a finished trial that has no result."""
    return status if status == "failed" else f"was {status}"


def joined(*sentences: str | None) -> str | None:
    return " ".join(filter(None, sentences)) or None


def grouped(pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for key, item in pairs:
        groups[key].append(item)
    return dict(groups)


def named(names: Sequence[object]) -> str:
    return listed(names, brief)


def listed(items: Sequence[Any], spell: Callable[[Any], str] = str) -> str:
    return fields.listed(items, spell, MAX_NAMED)


def trials_named(numbers: Sequence[int]) -> str:
    return f"trial{'s' * (len(numbers) > 1)} {listed(numbers)}"


def on_tasks(tasks: Sequence[Task]) -> str:
    """` on 'day' and 'night'`, or nothing in a study without tasks."""
    return "" if None in tasks else f" on {named(tasks)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
