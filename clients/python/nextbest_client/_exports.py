"""Tables that leave the client: CSV from the server, and trials for pandas."""

import codecs
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from ._replies import StudyRecord, TrialRecord, values_of
from ._results import parts_by_metric
from ._values import JSON

if TYPE_CHECKING:
    import pandas

Destination = str | os.PathLike[str] | BinaryIO
Sink = Callable[[bytes], object]

FIELDS = ("status", "origin", "excluded", "worker", "message", "created_at", "finished_at")


@contextmanager
def csv_sink(destination: Destination) -> Iterator[Sink]:
    """Take UTF-8 in chunks. A named file is left alone unless the whole table arrives."""
    if not isinstance(destination, str | os.PathLike):
        yield destination.write
        return
    with tempfile.TemporaryFile() as whole:
        only_ascii = True

        def write(chunk: bytes) -> None:
            nonlocal only_ascii
            only_ascii &= chunk.isascii()
            whole.write(chunk)

        yield write
        whole.seek(0)
        with Path(destination).open("wb") as file:
            # Without the mark, Excel takes the file to be in the machine's legacy encoding.
            if not only_ascii:
                file.write(codecs.BOM_UTF8)
            shutil.copyfileobj(whole, file)


def trials_frame(study: StudyRecord, trials: Sequence[TrialRecord]) -> "pandas.DataFrame":
    try:
        import pandas
    except ImportError as error:
        raise ImportError("dataframe() needs pandas: pip install pandas") from error

    def column(name: str, configurations: Sequence[JSON]) -> Any:
        """NaN where it is absent. None is a value, which pandas would otherwise make NaN too."""
        values = [each.get(name, nan) for each in configurations]
        return pandas.Series(values, index, object) if None in values else values

    index = pandas.Index([t.number for t in trials], name="number")
    values = [values_of(t.raw) for t in trials]
    names = dict.fromkeys(chain((each["name"] for each in study.parameters), *values))
    metrics = dict.fromkeys([*study.objectives, *(name for t in trials for name in t.metrics)])
    followers = [parameter["name"] for parameter in (study.follower or {}).get("parameters", ())]
    measured = [{name: n for name, n in t.metrics.items() if n is not None} for t in trials]
    shares = [_parts_by_heading(t, next(iter(study.objectives))) for t in trials]
    parts = dict.fromkeys(heading for each in shares for heading in each)
    answers = [t.follower or {"parameters": {}} for t in trials]
    # The prefixes keep a parameter called "status" apart from the trial's own.
    columns = {
        **({"task": [t.task for t in trials]} if study.tasks else {}),
        **{f"parameters.{name}": column(name, values) for name in names},
        **{f"metrics.{name}": [told.get(name, nan) for told in measured] for name in metrics},
        **{heading: [each.get(heading, nan) for each in shares] for heading in parts},
        **{
            f"follower.parameters.{name}": [answer["parameters"].get(name) for answer in answers]
            for name in followers
        },
        **({"follower.value": [a.get("value") for a in answers]} if followers else {}),
        **{field: [getattr(t, field) for t in trials] for field in FIELDS},
        **({"outside": [t.outside for t in trials]} if study.spec_revision > 1 else {}),
    }
    return pandas.DataFrame(columns, index=index)


def _parts_by_heading(trial: TrialRecord, first_objective: str) -> dict[str, float]:
    return {
        f"parts.{part}" if metric == first_objective else f"parts.{part}.{metric}": number
        for metric, numbers in parts_by_metric(trial.parts, first_objective).items()
        for part, number in numbers.items()
    }
