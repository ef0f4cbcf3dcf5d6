"""Trials as a pandas table."""

from collections.abc import Sequence
from math import nan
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
    followers = [parameter["name"] for parameter in (study.follower or {}).get("parameters", ())]
    parts = dict.fromkeys(name for t in trials for name in t.parts)
    answers = [t.follower or {"parameters": {}} for t in trials]
    # The prefixes keep a parameter called "status" apart from the trial's own.
    columns = {
        **({"task": [t.task for t in trials]} if study.tasks else {}),
        **{f"parameters.{name}": [t.parameters[name] for t in trials] for name in names},
        **{f"metrics.{name}": [t.metrics.get(name, nan) for t in trials] for name in metrics},
        **{f"parts.{name}": [t.parts.get(name, nan) for t in trials] for name in parts},
        **{
            f"follower.parameters.{name}": [answer["parameters"].get(name) for answer in answers]
            for name in followers
        },
        **({"follower.value": [a.get("value") for a in answers]} if followers else {}),
        **{field: [getattr(t, field) for t in trials] for field in FIELDS},
    }
    return pandas.DataFrame(columns, index=pandas.Index([t.number for t in trials], name="number"))
