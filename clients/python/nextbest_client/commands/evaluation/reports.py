"""The lines in which a running program reports its result so far."""

import codecs
import json
import re
import time
from collections import deque

from ... import Trial
from ..._errors import CannotEvaluateError, InvalidRequestError, NextbestError
from ..._values import JSON
from ..output.printing import note

MAX_UNSENT = 100_000
SENDING_SECONDS = 1.0
# As C and the shell print them.
_NOT_FINITE = re.compile(rb"(?<=:)\s*[-+]?(nan|inf)\s*(?=[,}])", re.IGNORECASE)
_BARE_POINT = re.compile(rb'(":\s*-?)(?=\.\d)')  # As bc prints 0.5.
_LIKE_A_REPORT = re.compile(rb"""\s*\{.*["'](\w*_)?(step|epoch|iter|iteration)["']\s*:""", re.I)


def report_in(line: bytes) -> JSON | None:
    """The arguments of `Trial.report`. Other numbers beside `step` are metrics, as in most logs."""
    if b'"step"' not in line:
        return None
    line = _BARE_POINT.sub(rb"\g<1>0", line.removeprefix(codecs.BOM_UTF8))
    try:
        fields = json.loads(_NOT_FINITE.sub(b"NaN", line))
    except (ValueError, RecursionError):
        return None
    if not isinstance(fields, dict) or "step" not in fields:
        return None
    report = {
        key: fields.pop(key) for key in ("step", "value", "metrics", "diverged") if key in fields
    }
    if numbers := {name: each for name, each in fields.items() if type(each) in (int, float)}:
        report.setdefault("metrics", numbers)
    return report


class ReportLines:
    """Takes one run's lines in any thread, and sends its reports from the thread that runs it."""

    def __init__(self, trial: Trial) -> None:
        self._trial, self._is_refused = trial, False
        self._unsent, self._due = deque[JSON](maxlen=MAX_UNSENT), 0
        self._near_misses = deque[bytes](maxlen=2)

    def add(self, line: bytes) -> None:
        if report := report_in(line):
            self._unsent.append(report)
        elif _LIKE_A_REPORT.match(line):
            self._near_misses.append(line)

    def near_miss(self) -> str | None:
        """A line that seems meant as a report, if the run made none. One alone may be a result."""
        if self._trial.reports or len(self._near_misses) < 2:
            return None
        return self._near_misses[0][:200].decode("utf-8", "replace")

    def should_stop(self) -> bool:
        """It returns soon, however fast the program prints.

        Reports go in rounds of those that are waiting, and the answer to a round's last counts. So
        a run is not judged by the start of a burst, and cannot outrun its verdict.
        """
        deadline = time.monotonic() + SENDING_SECONDS
        self._due = self._due or len(self._unsent)
        while self._due and time.monotonic() < deadline:
            self._send(self._unsent.popleft())
            self._due -= 1
        return not self._due and self._trial.should_stop

    def flush(self) -> None:
        for _ in range(len(self._unsent)):
            self._send(self._unsent.popleft())

    def _send(self, report: JSON) -> None:
        try:
            self._trial.report(**report)
        except InvalidRequestError as error:
            if not self._is_refused:
                note(f"Warning: a report of trial {self._trial.number} is left out: {error.detail}")
            self._is_refused = True
        except NextbestError as error:
            raise CannotEvaluateError(str(error)) from error
