"""Adding a table of past runs to a study, once."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from .._errors import InvalidRequestError, NextbestError
from .._study import Study
from .._values import JSON, encode
from ._files import FilePath
from ._history import HistoryTable
from ._repeats import UNFINISHED, Repeats
from ._report import Summary, TableError, counted, shown
from ._table import Format

# The server's limit on rows, and half of its limit on bytes.
MAX_ROWS_PER_REQUEST = 10_000
MAX_BYTES_PER_REQUEST = 16 * 2**20
MAX_ERRORS_SHOWN = 20


@dataclass(frozen=True)
class History:
    """`trials` are as `Study.import_trials` takes them, and `rows` says where each was found."""

    trials: list[JSON]
    rows: list[int]
    summary: Summary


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
    skip_invalid: bool = False,
    format: Format | None = None,
) -> History:
    """Read a table with a row for each run, and a column for each parameter and metric.

    Args:
        spec: The study that the runs have to fit, as in `Study.raw`.
        columns: From a parameter's or metric's name to its heading, where those differ.
        skip_invalid: Leave out the rows that do not fit, which are otherwise an error.
    """
    runs, summary = _read(path, spec, columns, skip_invalid, format)
    return _history(runs, summary)


def import_history(
    study: Study,
    path: FilePath,
    *,
    columns: Mapping[str, str] | None = None,
    skip_invalid: bool = False,
    dry_run: bool = False,
    format: Format | None = None,
) -> History:
    """Like `read_history`, and add the runs that the study does not have yet. Returns those."""
    runs, summary = _read(path, study.raw, columns, skip_invalid, format)
    repeated = _repeated_rows(study, runs)
    for row in sorted(repeated):
        summary.leave_out(row, "in the study already")

    new = [run for run in runs if run.row not in repeated]
    if not dry_run:
        new = _send(study, new, summary, skip_invalid)
    return _history(new, summary)


def _read(
    path: FilePath,
    spec: JSON,
    columns: Mapping[str, str] | None,
    skip_invalid: bool,
    format: Format | None,
) -> tuple[list[_Run], Summary]:
    history = HistoryTable(path, spec, columns or {}, format)
    runs, errors, summary = [], [], history.table.summary
    for row in history.table.rows:
        try:
            runs.append(_Run(row.number, history.id_of(row), history.trial(row)))
        except TableError as error:
            errors.append(error)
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
    return kept, summary


def _repeated_rows(study: Study, runs: list[_Run]) -> set[int]:
    repeats, trials = Repeats(study.raw), {trial.id: trial.raw for trial in study.trials()}
    repeated = set()
    # A trial that had failed when the study was exported may have been given a result since.
    for run in (run for run in runs if run.id and run.trial["status"] != "complete"):
        own = trials.get(run.id)
        is_same = own and repeats.configuration(own) == repeats.configuration(run.trial)
        if own and is_same and own["status"] not in UNFINISHED:
            repeated.add(run.row)
            del trials[run.id]
    others = [run for run in runs if run.row not in repeated]
    indices = repeats.among([run.trial for run in others], list(trials.values()))
    return repeated | {others[index].row for index in indices}


def _skip_or_raise(errors: list[TableError], summary: Summary, skip: bool) -> None:
    if skip:
        first_by_column: dict[str | None, TableError] = {}
        for error in errors:
            first = first_by_column.setdefault(error.column, error)
            where = f" under {shown(first.column)}" if first.column else ""
            reason = f"invalid{where}, as in row {first.row}: {first.reason.rstrip('.')}"
            summary.leave_out(error.row or 0, reason)
    elif errors:
        first = errors[0]
        first.errors = [{"field": e.place, "message": e.reason} for e in errors[:MAX_ERRORS_SHOWN]]
        rows = counted(len({error.row for error in errors}), "invalid row")
        first.detail += f" Fix the file, or leave out its {rows} with --skip-invalid."
        raise first


def _send(study: Study, runs: list[_Run], summary: Summary, skip_invalid: bool) -> list[_Run]:
    sent: list[_Run] = []
    try:
        for batch in _batches(runs):
            sent += _send_batch(study, batch, summary, skip_invalid)
    except NextbestError as error:
        if sent:
            error.detail += f" The rows up to {sent[-1].row} are in; importing again adds the rest."
        raise
    return sent


def _send_batch(study: Study, batch: list[_Run], summary: Summary, skip: bool) -> list[_Run]:
    while batch:
        try:
            study.import_trials(run.body for run in batch)
            break
        except InvalidRequestError as refusal:
            errors = [
                TableError(summary.file, f"{each['message']}.", batch[int(at[1])].row, at[2])
                for each in refusal.errors
                if (at := re.fullmatch(r"(?s)trials\[(\d+)\]\.?(.*)", each["field"]))
            ]
            if not errors:
                raise
        _skip_or_raise(errors, summary, skip)
        refused = {error.row for error in errors}
        batch = [run for run in batch if run.row not in refused]
    return batch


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


def _history(runs: list[_Run], summary: Summary) -> History:
    trials = [run.body for run in runs]
    statuses = Counter(trial.get("status", "queued") for trial in trials)
    kinds = ", ".join(f"{count:,} {status}" for status, count in sorted(statuses.items()))
    summary.read = counted(len(runs), "trial") + (f" ({kinds})" if kinds else "")
    return History(trials, [run.row for run in runs], summary)
