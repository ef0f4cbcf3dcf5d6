"""Quadratic assignment problems, from QAPLIB's .dat files: a size n, and two n-by-n matrices."""

import math
from pathlib import Path

import numpy as np

from nextbest.problems.orderings import Ordering


class QaplibError(ValueError):
    """The file cannot be used; the message says why."""


def read_qaplib(path: Path) -> Ordering:
    """The cost of an order p is the sum of A[i, j] B[p[i], p[j]]."""
    try:
        words = path.read_text(encoding="utf-8-sig").split()
    except OSError as error:
        raise QaplibError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        raise QaplibError(f"{path} is not a text file.") from error

    numbers = [_number(word, path) for word in words]
    if not numbers or numbers[0] < 1 or not numbers[0].is_integer():
        raise QaplibError(f"{path} must start with its size, a whole number from 1 up.")
    size, entries = int(numbers[0]), numbers[1:]
    if len(entries) != 2 * size**2:
        raise QaplibError(
            f"{path} gives the size {size}, so two matrices with {2 * size**2:,} numbers in all "
            f"must follow, but {len(entries):,} do."
        )
    first, second = np.reshape(entries, (2, size, size))
    return Ordering(size, lambda order: float((first * second[order][:, order]).sum()))


def _number(word: str, path: Path) -> float:
    try:
        number = float(word)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise QaplibError(f"{path} has {word[:40]!r} where a number should be.")
    return number
