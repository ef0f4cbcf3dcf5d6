"""Numbers as spreadsheets write them, with either decimal mark."""

import math
import re
import unicodedata
from functools import lru_cache

DEGREES = "°"
#: What tools write where they have no number.
ABSENT = {"", "-", "--", "na", "n/a", "#n/a", "nan", "-nan", "nil", "null", "none"}


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} '\u2019][0-9]{{3}})+"
    return re.compile(
        rf"([+-]?)(?=[{decimal}]?[0-9])({whole})?(?:[{decimal}]([0-9]*))?([eE][+-]?[0-9]+)?"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


# A column repeats a few values thousands of times.
@lru_cache(4096)
def readings(text: str) -> dict[str, float]:
    """The finite number that the text is under each decimal mark that it could have."""
    text = unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-")
    found = {}
    for mark, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(text):
            sign, whole, fraction, exponent = match.groups("")
            number = float(f"{sign}0{''.join(filter(str.isdigit, whole))}.{fraction}0{exponent}")
            if math.isfinite(number):
                found[mark] = number
    return found
