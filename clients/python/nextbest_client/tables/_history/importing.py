"""Adding a table of past runs to a study, once."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass

from ... import Study
from ..._errors import InvalidRequestError, NextbestError
from ..._values import JSON, encode
from ..._wording import counted, shown
from .._reading.files import FilePath
from .._reading.summary import Summary, TableError, as_one
from .._reading.table import Format
from .by_cell import ByCell, RunsByCell
from .by_run import RunsByRow, has_a_column_for_each_parameter
from .repeats import UNFINISHED, Comparison, Repeats

# The server's limits, but half of that on bytes.
MAX_ROWS_PER_REQUEST = 10_000
MAX_BYTES_PER_REQUEST = 16 * 2**20
MAX_TRIALS_PER_STUDY = 100_000
NO_WORDS: Mapping[str, str] = {}


@dataclass(frozen=True)
class History:
    """`trials` are as `Study.import_trials` takes them, and `rows` says where each was found.

    `messages` holds what the reader must know before acting on the study's answers.
    """

    trials: list[JSON]
    rows: list[int]
    summary: Summary
    messages: list[str]


@dataclass(frozen=True)
class _Run:
    row: int
    id: str
    trial: JSON

    @property
    def body(self) -> JSON:
        is_queued = self.trial["status"] in UNFINISHED
        return {key: value for key, value in self.trial.items() if key != "status" or not is_queued}


def read_history(
    path: FilePath,
    spec: JSON,
    *,
    columns: Mapping[str, str] | None = None,
    statuses: Mapping[str, str] | None = NO_WORDS,
    skip_invalid: bool = False,
    by_cell: ByCell | None = None,
    format: Format | None = None,
) -> History:
    """Read a table with a row for each run, and a column for each parameter and metric.

    For a study that was made from an export, the table may also have the export's shape.

    Args:
        spec: The study that the runs have to fit, as in `Study.raw`.
        columns: From a parameter's or metric's name to its heading, where those differ.
        statuses: From a word for a run's state to its status. None if no column holds states.
        skip_invalid: Leave out the rows that do not fit, which are otherwise an error.
        by_cell: How to read a table in the export's shape.
    """
    table = _table(path, spec, columns or {}, statuses, by_cell, format)
    return _history(_read(table, spec, skip_invalid), table.table.summary, [])


def import_history(
    study: Study,
    path: FilePath,
    *,
    columns: Mapping[str, str] | None = None,
    statuses: Mapping[str, str] | None = NO_WORDS,
    skip_invalid: bool = False,
    dry_run: bool = False,
    by_cell: ByCell | None = None,
    format: Format | None = None,
) -> History:
    """Like `read_history`, and add the runs that the study does not have yet. Returns those."""
    table = _table(path, study.raw, columns or {}, statuses, by_cell, format)
    trials, summary = {trial.id: trial.raw for trial in study.trials()}, table.table.summary
    # A study's own export has the trials that a change has put outside its space.
    outside = {r.number for r in table.rows if trials.get(table.id_of(r), {}).get("outside")}
    runs = _read(table, study.raw, skip_invalid, outside)
    comparison, messages = _compare(Repeats(study.raw), runs, dict(trials)), []
    for row in sorted(comparison.repeated | outside):
        summary.leave_out(row, "in the study already")
    for row, (number, differences) in sorted(comparison.corrected.items()):
        summary.leave_out(row, "contradicts a trial of the study")
        messages.append(
            f"Row {row} differs from trial {number}, which still counts: {differences}. To take "
            f"the row, run `nextbest exclude {study.name} {number}` and import the file again."
        )
    messages += [
        f"Row {row} has the result of trial {number}, but {difference}. Both count: if the row "
        f"corrects that trial, run `nextbest exclude {study.name} {number}`."
        for row, (number, difference) in sorted(comparison.moved.items())
    ]

    left_out = {*comparison.repeated, *comparison.corrected}
    new = [run for run in runs if run.row not in left_out]
    # The server would find out only once part of the file is in.
    if len(trials) + len(new) > MAX_TRIALS_PER_STUDY:
        reason = f"the limit is {MAX_TRIALS_PER_STUDY:,} trials a study."
        raise TableError(
            summary.file, f"{reason} It has {len(trials):,}, and {len(new):,} are new."
        )
    sender = _Sender(study, summary, skip_invalid, dry_run, len(trials))
    return _history(sender.send(new), summary, messages + sender.messages)


def _table(
    path: FilePath,
    spec: JSON,
    columns: Mapping[str, str],
    statuses: Mapping[str, str] | None,
    by_cell: ByCell | None,
    format: Format | None,
) -> RunsByRow | RunsByCell:
    by_cell = by_cell or ByCell()
    if spec.get("layout") and not has_a_column_for_each_parameter(path, spec, format):
        return RunsByCell(path, spec, columns, by_cell, format)
    if by_cell != ByCell():
        raise ValueError(
            "--kpis, --run-column, --sum, --mean, --count-row and --skip-row are for runs with a "
            "row for each cell, in a study that was made from an export."
        )
    return RunsByRow(path, spec, columns, statuses, format)


def _read(
    history: RunsByRow | RunsByCell, spec: JSON, skip_invalid: bool, known: Container[int] = ()
) -> list[_Run]:
    runs, errors, summary = [], [], history.table.summary
    for row in (row for row in history.rows if row.number not in known):
        try:
            if trial := history.trial(row):
                runs.append(_Run(row.number, history.id_of(row), trial))
        except TableError as error:
            if error.row is None:
                raise
            errors += error.gathered or [error]
    _skip_or_raise(errors, summary, skip_invalid)

    # An expired trial stands for a configuration that is still to be tried, if no row has tried it.
    repeats, kept = Repeats(spec), []
    expired = [run for run in runs if run.trial["status"] == "expired"]
    live = [run for run in runs if run.trial["status"] != "expired"] if expired else []
    seen = {repeats.configuration(run.trial) for run in live}
    for run in runs:
        if run.trial["status"] == "expired":
            if (configuration := repeats.configuration(run.trial)) in seen:
                summary.leave_out(run.row, "expired, and tried again in another row")
                continue
            seen.add(configuration)
        kept.append(run)
    return kept


def _compare(repeats: Repeats, runs: list[_Run], trials: dict[str, JSON]) -> Comparison:
    """By the rows' numbers in the file. `trials` goes by id, and is used up."""
    repeated = set()
    # A trial that had failed when the study was exported may have been given a result since.
    for run in (run for run in runs if run.id and run.trial["status"] != "complete"):
        own = trials.get(run.id)
        is_same = own and repeats.configuration(own) == repeats.configuration(run.trial)
        if own and is_same and own["status"] not in UNFINISHED:
            repeated.add(run.row)
            del trials[run.id]
    others = [run for run in runs if run.row not in repeated]
    found = repeats.among([run.trial for run in others], list(trials.values()))
    return Comparison(
        repeated | {others[index].row for index in found.repeated},
        {others[index].row: each for index, each in found.corrected.items()},
        {others[index].row: each for index, each in found.moved.items()},
    )


def _skip_or_raise(errors: list[TableError], summary: Summary, skip: bool) -> None:
    if skip:
        first_by_column: dict[str | None, TableError] = {}
        for error in errors:
            first = first_by_column.setdefault(error.column, error)
            where = f" under {shown(first.column)}" if first.column else ""
            reason = f"invalid{where}, as in row {first.row}: {first.reason.rstrip('.')}"
            summary.leave_out(error.row or 0, reason)
    elif errors:
        first = as_one(errors)
        first.detail += " Fix the file, or leave out such rows with --skip-invalid."
        raise first


class _Sender:
    """`stored` is how many trials the study has."""

    def __init__(
        self, study: Study, summary: Summary, skip_invalid: bool, dry_run: bool, stored: int
    ) -> None:
        self._study, self._summary, self._stored = study, summary, stored
        self._skip_invalid, self._dry_run = skip_invalid, dry_run
        self.messages: list[str] = []

    def send(self, runs: list[_Run]) -> list[_Run]:
        """Returns those that the server took."""
        sent: list[_Run] = []
        try:
            for batch in _batches(runs):
                sent += self._send_batch(batch)
        except NextbestError as error:
            if sent and not self._dry_run:
                error.detail += (
                    f" The rows up to {sent[-1].row} are in; importing again adds the rest."
                )
            raise
        return sent

    def _send_batch(self, batch: list[_Run]) -> list[_Run]:
        while batch:
            try:
                reply = self._study.import_trials(
                    (run.body for run in batch), dry_run=self._dry_run
                )
            except InvalidRequestError as refusal:
                errors = [
                    TableError(
                        self._summary.file, f"{each['message']}.", batch[int(at[1])].row, at[2]
                    )
                    for each in refusal.errors
                    if (at := re.fullmatch(r"(?s)trials\[(\d+)\]\.?(.*)", each["field"]))
                ]
                if not errors:
                    raise
            else:
                if reply.message:
                    first = reply[0].number if reply else self._stored + 1
                    self.messages.append(_with_rows(reply.message, first, batch))
                break
            _skip_or_raise(errors, self._summary, self._skip_invalid)
            refused = {error.row for error in errors}
            batch = [run for run in batch if run.row not in refused]
        return batch


def _with_rows(message: str, first: int, batch: list[_Run]) -> str:
    """The server names trials, of which `first` is the batch's first. The reader has a file."""
    rows = {str(number): f"{number} (row {run.row})" for number, run in enumerate(batch, first)}
    return re.sub(
        r"Trials? \d+(?:(?:, | and )\d+\b(?![\d,]* more))*",
        lambda named: re.sub(r"\d+", lambda each: rows.get(each[0], each[0]), named[0]),
        message,
    )


def _batches(runs: list[_Run]) -> Iterator[list[_Run]]:
    batch: list[_Run] = []
    total = 0
    for run in runs:
        size = len(encode(run.trial))
        if batch and (len(batch) == MAX_ROWS_PER_REQUEST or total + size > MAX_BYTES_PER_REQUEST):
            yield batch
            batch, total = [], 0
        batch.append(run)
        total += size
    if batch:
        yield batch


def _history(runs: list[_Run], summary: Summary, messages: list[str]) -> History:
    trials = [run.body for run in runs]
    statuses = Counter(trial.get("status", "queued") for trial in trials)
    kinds = ", ".join(f"{count:,} {status}" for status, count in sorted(statuses.items()))
    summary.read = counted(len(runs), "trial") + (f" ({kinds})" if kinds else "")
    return History(trials, [run.row for run in runs], summary, messages)
