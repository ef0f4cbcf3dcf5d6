"""What the server wants known before anyone acts on an answer.

A script that only reads the numbers would miss an attribute, so each message is also a warning in
the log, which Python writes to standard error unless it is told otherwise.
"""

import logging

from ._printable import printable

# A logger of its own, for programs that show the messages themselves.
logger = logging.getLogger("nextbest_client.messages")

FALLBACK = (
    "the model could not be fitted, so the search is not guided by it. The server's log has the "
    "cause."
)


def log_message(study: str, subject: str, message: str | None) -> None:
    if message:
        logger.warning("%s, %s: %s", study, subject, printable(message, "utf-8"))
