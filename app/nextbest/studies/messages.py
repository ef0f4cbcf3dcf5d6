"""What a reader must know before acting on `best`, a plan or a prediction."""

from collections.abc import Iterable, Sequence

from nextbest.errors import brief
from nextbest.spec.goals import Bounds, Metrics, keeps
from nextbest.studies.standings import Standings

MAX_NAMED = 5

AWAITING_BASELINE = (
    "The relative constraints need the baseline's result, and the baseline has none. "
    "Run the study; or if its trial failed, tell that trial a result or import one."
)


def joined(*sentences: str | None) -> str | None:
    return " ".join(filter(None, sentences)) or None


def listed(items: Sequence[object]) -> str:
    """`1, 2 and 3`, or the first few and a count of the rest."""
    words = list(map(str, items[:MAX_NAMED]))
    if len(items) > MAX_NAMED:
        words.append(f"{len(items) - MAX_NAMED:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def trials_named(numbers: Sequence[int]) -> str:
    return f"trial{'s' * (len(numbers) > 1)} {listed(numbers)}"


def broken_bound(bounds: Bounds, metrics: Metrics) -> str | None:
    """`its "load" is 3, and must be at most 2`"""
    for name, (low, high) in bounds.items():
        if name in metrics and not keeps({name: (low, high)}, metrics):
            limit = f"at least {low:.6g}" if metrics[name] < low else f"at most {high:.6g}"
            return f"its {brief(name)} is {metrics[name]:.6g}, and must be {limit}"
    return None


def outlier_doubt(standings: Standings, subject: str, trials: Iterable[int | None]) -> str | None:
    """A mistyped result becomes the best, and the model may well fit it.

    None among `trials` stands for a prediction, on which any result may bear.
    """
    outliers = standings.outliers
    if outliers is None or not any(
        trial is None or outliers.results.keys() & standings.replicates_of(trial)
        for trial in trials
    ):
        return None
    numbers, values = list(outliers.results), [f"{each:.6g}" for each in outliers.results.values()]
    verb, check = (
        ("is", "Check it, and exclude it if it is wrong.")
        if len(numbers) == 1
        else ("are", "Check them, and exclude those that are wrong.")
    )
    return (
        f"{subject} rests on {trials_named(numbers)}, whose {brief(outliers.metric)} of "
        f"{listed(values)} {verb} far from the others ({outliers.low:.6g} to {outliers.high:.6g}). "
        f"{check}"
    )


def unsafe_trials(standings: Standings) -> str:
    unsafe = standings.finished - len(standings.candidates)
    return f"{unsafe:,} of {standings.finished:,} finished trials broke a constraint or failed"
