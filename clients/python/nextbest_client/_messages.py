"""What the server wants known before anyone acts on an answer.

A script that only reads the numbers would miss an attribute, so each message is also a warning in
the log, which Python writes to standard error unless it is told otherwise.
"""

import logging
import re

# A logger of its own, for programs that show the messages themselves.
logger = logging.getLogger("nextbest_client.messages")

FALLBACK = (
    "the model could not be fitted, so the search is not guided by it. The server's log has the "
    "cause."
)
# Control characters, and the marks that reverse the direction of the text after them.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def log_message(study: str, subject: str, message: str | None) -> None:
    if message:
        logger.warning("%s, %s: %s", study, subject, printable(message, "utf-8"))


def printable(text: str, encoding: str) -> str:
    """Write as escapes the characters that a terminal would obey, or cannot show."""
    tame = UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
    return tame.encode(encoding, "backslashreplace").decode(encoding)
