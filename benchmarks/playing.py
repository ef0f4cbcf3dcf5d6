"""A study that is asked and told one trial at a time."""

from collections.abc import Iterator

from nextbest_client import Study, Trial


def asked(study: Study, count: int) -> Iterator[Trial]:
    """Each is to be told before the next. A broken fit is an error, not a poor result."""
    for _ in range(count):
        trial = study.ask()
        if trial is None:
            raise RuntimeError("the study ended before its run did")
        if trial.origin == "fallback":
            raise RuntimeError(f"the fit failed at trial {trial.number}")
        yield trial
