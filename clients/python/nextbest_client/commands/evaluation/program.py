"""A user's program, as the function that `Study.optimize` calls."""

import codecs
import csv
import json
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ... import Study, Trial
from ..._errors import CannotEvaluateError, NextbestError, ResponseError, UnreachableError
from ..._results import checked_result, tell_body
from ..._values import JSON, spelt
from ..._wording import quoted
from ..output.printing import note
from .placeholders import CommandTemplate
from .process import GRACE_SECONDS, Finished, run_program
from .reports import ReportLines, report_in
from .results import ResultReader

FILES = {"input": "input.csv", "output": "output.csv", "folder": ""}
MAX_QUOTED_LINES = 30
MAX_QUOTED_CHARACTERS = 4_000


class Program:
    """Evaluates trials from any number of threads. Leaving it ends those still running.

    Args:
        folder: Where each trial's folder is kept. Without it they are temporary.
    """

    def __init__(
        self,
        study: Study,
        command: Sequence[str],
        reader: ResultReader,
        timeout: float | None,
        folder: Path | None,
    ) -> None:
        self._study, self._reader, self._timeout = study, reader, timeout
        self._kept_in = folder and folder.resolve()
        self._stop = threading.Event()
        self._running: set[Trial] = set()
        self._has_warned = False
        parameters = {parameter["name"]: parameter for parameter in study.parameters}
        # A parameter keeps its name, so each of the trial's own placeholders has a second one.
        self._own = {
            name: field
            for field in (*FILES, "number", *(["task"] if study.tasks else []))
            for name in (field, f"trial.{field}")
            if name not in parameters
        }
        self._template = CommandTemplate(command, [*parameters, *self._own])
        self._fields = {self._own[name] for name in self._template.used if name in self._own}
        self._names = set(parameters)
        for value in self._possible_values(parameters):
            self._template.argument(value)
        if self._kept_in:
            self._kept_in.mkdir(parents=True, exist_ok=True)

    @property
    def seems_to_ignore_task(self) -> bool:
        return bool(self._study.tasks) and self._is_by_arguments and "task" not in self._fields

    @property
    def _is_by_arguments(self) -> bool:
        """A program that is given every value as an argument is unlikely to look anywhere else."""
        return self._names <= self._template.used and "input" not in self._fields

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        deadline = time.monotonic() + 3 * GRACE_SECONDS
        while self._running and time.monotonic() < deadline:
            time.sleep(0.02)

    def evaluate(self, parameters: dict[str, Any], trial: Trial) -> JSON:
        """The tell for this trial, which says `failed` and why if the program gave no result."""
        self._running.add(trial)
        try:
            with self._folder(trial) as folder:
                return self._run(parameters, trial, folder)
        except OSError as error:
            raise CannotEvaluateError(f"The program could not be run: {error}") from error
        finally:
            self._running.remove(trial)

    def _run(self, parameters: dict[str, Any], trial: Trial, folder: Path) -> JSON:
        files = {field: folder / name for field, name in FILES.items()}
        reader = self._reader_for(parameters)
        (reader.layout.write if reader.layout else _write_input)(files["input"], parameters)
        # A kept folder may be from an earlier attempt.
        files["output"].unlink(missing_ok=True)
        own = {"number": trial.number, "task": trial.task} | {k: str(v) for k, v in files.items()}
        command = self._template.fill(parameters | {k: own[v] for k, v in self._own.items()})
        stdin = json.dumps(trial.raw).encode("ascii") + b"\n"
        reports = ReportLines(trial)
        finished = run_program(command, stdin, self._timeout, self._stop, reports)
        if self._kept_in:
            (folder / "stdout.txt").write_text(finished.output, encoding="utf-8")
            (folder / "stderr.txt").write_text(finished.errors, encoding="utf-8")
        if finished.code is None and trial.should_stop:
            return {"status": "stopped"}
        reports.flush()
        if not self._has_warned and (line := reports.near_miss()):
            self._has_warned = True
            note(f'Warning: no run is stopped early by {line}: a report is JSON with "step".')
        if finished.code != 0:
            return _failure(self._ending(finished.code), finished)
        try:
            told = self._read(reader, finished.last_line, files["output"], trial)
            checked_result(told)
        except (CannotEvaluateError, ResponseError, UnreachableError) as error:
            raise CannotEvaluateError(str(error)) from error
        except (ValueError, NextbestError) as error:
            return _failure(str(error), finished)
        return {k: v for k, v in told.items() if k != "parts" or self._reader.with_parts}

    def _reader_for(self, parameters: dict[str, Any]) -> ResultReader:
        """Raises `CannotEvaluateError` if the study has changed, and the command no longer fits."""
        template, present = self._template, {each["name"] for each in self._study.parameters}
        unseen = [name for name in parameters if name not in self._names]
        if self._is_by_arguments and unseen:
            fault = f"has gained {quoted(unseen)}, for which the command has no placeholder"
        elif gone := sorted((template.needed & self._names) - present - parameters.keys()):
            fault = f"has lost {quoted(gone)}, which the command needs"
        else:
            try:
                return self._reader.current()
            except ValueError as error:
                raise CannotEvaluateError(f"The study has changed. {error}") from None
        raise CannotEvaluateError(f"The study {fault}. Mend the command, and run it again.")

    def _read(self, reader: ResultReader, line: bytes, table: Path, trial: Trial) -> JSON:
        # Beside a table, a line that can be neither a number nor JSON is a remark, and is not read.
        start = line.removeprefix(codecs.BOM_UTF8).lstrip()
        is_remark = "output" in self._fields and not (start.isascii() or start.startswith(b"{"))
        try:
            last_line = "" if is_remark else line.decode("utf-8-sig")
        except UnicodeError as error:
            raise ValueError(f"The program's last line is not UTF-8: {error}.") from None
        if report := report_in(line):
            # The program ran to its end, so its last report is its result, unless a table has that.
            numbers: JSON = {k: report[k] for k in ("value", "metrics") if k in report}
            told = None if "output" in self._fields else tell_body(None, numbers)
        else:
            told = reader.line(last_line)
        if "output" in self._fields:
            return reader.with_table(told or {}, table, trial.number, trial.task)
        if told is None:
            found = f"is {last_line[-200:]!r}" if last_line else "is missing"
            advice = (
                "A report is the result only if nothing follows it."
                if trial.reports
                else "If it writes a table of KPIs instead, give it {output} as that file's name."
            )
            raise ValueError(
                f"The program's last line of output must be a number or a tell's JSON, but {found}."
                f" {advice}"
            )
        return told

    def _ending(self, code: int | None) -> str:
        if code is None:
            return f"The program timed out after {self._timeout or 0:g} s, and was stopped."
        if code < 0:
            return f"The program was ended by signal {-code}."
        return f"The program ended with exit code {code}."

    @contextmanager
    def _folder(self, trial: Trial) -> Iterator[Path]:
        if self._kept_in:
            folder = self._kept_in / f"{self._study.name}-{trial.number:04}"
            folder.mkdir(exist_ok=True)
            yield folder
        else:
            with tempfile.TemporaryDirectory(
                prefix="nextbest-", ignore_cleanup_errors=True
            ) as path:
                yield Path(path)

    def _possible_values(self, parameters: dict[str, JSON]) -> Iterator[Any]:
        """The text that the command's placeholders can stand for."""
        for name in self._template.used & parameters.keys():
            yield from parameters[name].get("values", ())
            yield parameters[name].get("items")
            yield (self._study.baseline or {}).get(name)
        if "task" in self._fields:
            yield from self._study.task_names
        if self._fields & FILES.keys():
            yield str(self._kept_in or tempfile.gettempdir())


def _write_input(path: Path, parameters: dict[str, Any]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = ((name, spelt(value)) for name, value in parameters.items())
        csv.writer(file).writerows([("cell", "value"), *rows])


def _failure(reason: str, finished: Finished) -> JSON:
    said = finished.errors or finished.output
    end = "\n".join(said[-MAX_QUOTED_CHARACTERS:].split("\n")[-MAX_QUOTED_LINES:])
    return {"status": "failed", "message": f"{reason}\n{end}".rstrip()}
