"""How each run in a table ended. Where the table has states, only a known one makes a result."""

import re
from collections.abc import Mapping
from functools import cached_property

from ..._wording import quoted, shown
from .._reading.names import folded
from .._reading.summary import TableError
from .._reading.table import NO, YES, Row, Table

STATUSES = ("complete", "failed", "infeasible", "stopped", "queued")
UNFINISHED = "unfinished"
WORDS = {
    "complete": "completed?|ok|done|success(ful)?|succeeded|finished|passed",
    "failed": "(boot |node )?fail(ed|ure)?|error(ed)?|crash(ed)?|out of me(mory)?|oom",
    "infeasible": "infeasible|invalid",
    # These only help to find a column of states: any other word in it means the same.
    UNFINISHED: "(early )?stopped|pruned|running|pending|queued|waiting|killed|terminated"
    "|cancell?ed|abandoned|aborted|preempted|time ?out|timed out|diverged",
}
STATE_HEADING = re.compile(r"(.* )?(stat(e|us|o|ut)|estado|état|zustand|esito|outcome)")
EXIT_CODE_HEADING = re.compile("(exit|return) ?(code|status)")
# Where Ray Tune says how far a run got.
PROGRESS_HEADINGS = ("training iteration", "iter")
ADVICE = "Say what a word means with --status WORD=complete, failed or infeasible."


class States:
    """Reads every column that says how a run ended. A run is complete if none denies it.

    Args:
        own: The place of the column `status`, if there is one.
        results: The places of the metrics that a result has.
        meanings: The user's words. None means that no column holds states.
        is_export: The table is a study's export, whose other columns are metrics.
    """

    def __init__(
        self,
        table: Table,
        own: int | None,
        results: list[int | None],
        meanings: Mapping[str, str] | None,
        is_export: bool,
    ) -> None:
        self._table, self._own, self._results, self._is_export = table, own, results, is_export
        self._meanings = {_word(word): status for word, status in (meanings or {}).items()}
        if wrong := [status for status in self._meanings.values() if status not in STATUSES]:
            raise ValueError(f"{quoted(wrong)} is not one of {', '.join(STATUSES)}.")
        self._columns: dict[int, dict[int, str | None]] = {}
        if meanings is None:
            return
        for place in [own, *([] if is_export else table.others)]:
            if place is not None and (states := self._read(place)):
                self._columns[place] = states
        self._refuse_to_guess()
        if found := [table.heading(place) for place in self._columns if place != own]:
            table.summary.notes.append(f"Took the runs' states from {quoted(found)}.")

    def status(self, row: Row) -> str | None:
        """None for a run that did not finish, which the summary then counts."""
        said = {place: states[row.number] for place, states in self._columns.items()}
        for status in (
            "failed",
            "infeasible",
            "stopped",
            UNFINISHED,
            "queued",
            "expired",
            "complete",
        ):
            places = [place for place in said if said[place] == status]
            if places and status == UNFINISHED:
                heading, text = self._table.heading(places[0]), self._table.text(row, places[0])
                reason = f"not known to have finished, as {shown(heading)} is {shown(text)}"
                self._table.summary.leave_out(row.number, reason)
                return None
            if places:
                return status
        return "complete" if self._has_result(row) else "failed"

    def _has_result(self, row: Row) -> bool:
        return not all(self._table.is_absent(row, place) for place in self._results)

    def _read(self, place: int) -> dict[int, str | None] | None:
        """What a column says of each row, if it is a column of states."""
        heading = _word(self._table.heading(place))
        words = {row.number: _word(self._table.text(row, place)) for row in self._table.rows}
        filled = [word for word in words.values() if word]
        is_headed = place == self._own
        if not is_headed:
            if EXIT_CODE_HEADING.fullmatch(heading) and all(w[0].isdigit() for w in filled):
                return {row: "failed" if w.strip("0 ") else None for row, w in words.items()}
            if (flag := self._meaning(heading.removeprefix("is "))) and set(filled) <= YES | NO:
                if flag != "complete":
                    return {row: flag if word in YES else None for row, word in words.items()}
                return {
                    row: None if word in YES else self._meanings.get(word, UNFINISHED)
                    for row, word in words.items()
                }
            known = [meaning for meaning in map(self._meaning, filled) if meaning]
            is_headed = bool(STATE_HEADING.fullmatch(heading)) and (
                bool(known) or " " not in heading or not self._table.holds_numbers(place)
            )
            is_full = len(filled) == len(words) and "complete" in known
            if not (is_headed or is_full or 2 * len(known) > len(filled)):
                return None
        is_explicit = "complete" in map(self._meaning, set(filled))
        # Among remarks a blank says nothing, and under `status` it leaves it to the result.
        blank = UNFINISHED if is_explicit and is_headed and place != self._own else None
        return {
            row.number: self._state(row, place, word, is_explicit)
            if (word := words[row.number])
            else blank
            for row in self._table.rows
        }

    def _state(self, row: Row, place: int, word: str, is_explicit: bool) -> str:
        """`is_explicit`: the column has a word for a complete run."""
        if word in self._meanings:
            return self._meanings[word]
        if self._is_export and word in ("queued", "pending", "expired"):
            # Somebody has filled in the result of a trial that had none.
            return "complete" if self._has_result(row) else word.replace("pending", "queued")
        if self._is_export and word == "stopped":
            return word
        if word == "queued" and place == self._own and not self._has_result(row):
            return word
        # Ray Tune's word for a run that ended well, but also for one that its scheduler stopped.
        if word == "terminated" and not is_explicit and self._went_furthest(row):
            return "complete"
        if meaning := self._meaning(word):
            return meaning
        # As in "failed: no licence".
        return "failed" if re.match(rf"({WORDS['failed']}) ", word) else UNFINISHED

    def _meaning(self, word: str) -> str | None:
        if word in self._meanings:
            return self._meanings[word]
        return next((status for status in WORDS if re.fullmatch(WORDS[status], word)), None)

    def _went_furthest(self, row: Row) -> bool:
        return all(steps[row.number] == furthest for steps, furthest in self._progress)

    @cached_property
    def _progress(self) -> list[tuple[dict[int, float | None], float]]:
        table, found = self._table, []
        for place in table.others:
            if _word(table.heading(place)) in PROGRESS_HEADINGS:
                steps = table.numbers(table.rows, place)
                by_row = {row.number: step for row, step in zip(table.rows, steps, strict=True)}
                found.append((by_row, max(step or 0.0 for step in steps)))
        return found

    def _refuse_to_guess(self) -> None:
        table = self._table
        told = [row for row in table.rows if self._has_result(row)]
        # Beside a column that is understood, one in which nothing is known is about something else.
        blind = [
            place
            for place, states in self._columns.items()
            if told and all(states[row.number] == UNFINISHED for row in told)
        ]
        understood = any("complete" in states.values() for states in self._columns.values())
        for place in blind:
            words = {_word(table.text(row, place)) for row in told}
            if understood and not any(map(self._meaning, words)) and not words <= NO:
                del self._columns[place]
            else:
                raise self._unclear(place, told, "no run with a result is known to be complete")
        for place in () if self._columns or self._is_export else table.others:
            if self._sets_failures_apart(place, told):
                raise self._unclear(place, told, "this seems to say how each run ended")

    def _sets_failures_apart(self, place: int, told: list[Row]) -> bool:
        """States in any language: a few words, and others for the runs that have no result."""
        table = self._table
        ours = [table.text(row, place) for row in told]
        theirs = {table.text(row, place) for row in table.rows if not self._has_result(row)}
        are_words = all(re.fullmatch(r"\D+", text) for text in {*ours, *theirs})
        return (
            bool(theirs)
            and are_words
            and theirs.isdisjoint(ours)
            and 1 < len(set(ours)) < len(ours)
        )

    def _unclear(self, place: int, told: list[Row], reason: str) -> TableError:
        table = self._table
        words = quoted(list(dict.fromkeys(table.text(row, place) for row in told)))
        reason = f"{reason}: it has {words}. {ADVICE} If these are no states, say --no-status."
        return TableError(table.file, reason, column=table.heading(place))


def _word(text: str) -> str:
    """`TrialStatus.EARLY_STOPPED` becomes `early stopped`. A symbol stays as it is."""
    text = folded(re.sub(r"^[A-Za-z]+(State|Status)\.", "", text)).removesuffix(".0")
    return " ".join(re.findall(r"[^\W_]+", text)) or text
