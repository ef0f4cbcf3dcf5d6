"""Trials as a pandas table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ._records import StudyRecord, TrialRecord

if TYPE_CHECKING:
    import pandas

FIELDS = ("status", "origin", "excluded", "worker", "message", "created_at", "finished_at")


def trials_frame(study: StudyRecord, trials: Sequence[TrialRecord]) -> "pandas.DataFrame":
    try:
        import pandas
    except ImportError as error:
        raise ImportError("dataframe() needs pandas: pip install pandas") from error

    names = [parameter["name"] for parameter in study.parameters]
    metrics = dict.fromkeys([*study.objectives, *(name for t in trials for name in t.metrics)])
    # The prefixes keep a parameter called "status" apart from the trial's own.
    columns = {
        **{f"parameters.{name}": [t.parameters[name] for t in trials] for name in names},
        **{
            f"metrics.{name}": [t.metrics.get(name, float("nan")) for t in trials]
            for name in metrics
        },
        **{field: [getattr(t, field) for t in trials] for field in FIELDS},
    }
    return pandas.DataFrame(columns, index=pandas.Index([t.number for t in trials], name="number"))
