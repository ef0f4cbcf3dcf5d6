"""Names, lists and counts, as messages give them."""

from collections.abc import Callable, Sequence
from typing import Any

MAX_LISTED = 8


def shown(text: str) -> str:
    """A user's text, quoted, cut short and with its control characters spelled out."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(items: Sequence[Any], most: int = MAX_LISTED, spell: Callable[[Any], str] = str) -> str:
    more = len(items) - most
    return ", ".join(map(spell, items[:most])) + (f" and {more:,} more" if more > 0 else "")


def quoted(texts: Sequence[str], most: int = MAX_LISTED) -> str:
    return listed(texts, most, shown)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
