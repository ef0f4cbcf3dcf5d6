"""The product's studies in a benchmark: their names, and their trials, one at a time."""

import itertools
import uuid
from collections.abc import Iterator

from nextbest_client import Study, Trial


def new_study_name() -> str:
    return f"benchmark-{uuid.uuid4().hex}"


def asked(study: Study, count: int | None = None) -> Iterator[Trial]:
    """Each is to be told before the next. Without a count, they go on while they are taken."""
    for _ in itertools.islice(itertools.count(), count):
        trial = study.ask()
        if trial is None:
            raise RuntimeError("the study ended before its run did")
        yield unless_fallback(trial)


def unless_fallback(trial: Trial) -> Trial:
    """A fallback is quick and model-free, so it would pass a broken fit off as speed."""
    if trial.origin == "fallback":
        raise RuntimeError(f"the fit failed at trial {trial.number}")
    return trial
