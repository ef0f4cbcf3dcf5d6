"""Users' text, made harmless for a terminal."""

import re

# Control characters, and the marks that reverse the direction of the text after them.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str, encoding: str) -> str:
    """Write as escapes the characters that a terminal would obey, or cannot show."""
    tame = UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
    return tame.encode(encoding, "backslashreplace").decode(encoding)
