"""A study's `model`: what is modelled, and what has been told but is not used."""

import sqlalchemy as sa

from nextbest.errors import brief
from nextbest.optimize.contract import Account, Objection
from nextbest.optimize.strategy import WITHOUT_A_PROCESS
from nextbest.store.tables import model_states, trials
from nextbest.studies.messages import counted, joined, listed, trials_named
from nextbest.studies.scope import STUDY, StudyScope, rows_of

LATEST_TRIALS = 64
"""The names of parts and metrics are taken from among so many."""

KINDS = {
    "process": "A Gaussian process models {metrics}",
    "radial": "A radial-basis network models {metrics}",
    "parts": "A small Gaussian process for each part, and one for their total, model {metrics}",
}
OBJECTIONS: dict[Objection, str] = {
    "tasks": "some task has fewer than two results with parts",
    "algorithm": "only the default algorithm, kernel and acquisition function model them",
    "continuous": "among so few parameters, the objective alone locates a continuous one better",
    "labels": "most parameters have too many unordered values, or are permutations",
    "unexplained": "too few results have them, or their sum explains too little of the objective",
    "not_local": "they don't depend on their own parameters and those that the graph ties to them",
}
_UNDER_CLIFFS = (
    "The search keeps away from {}, far worse than the rest. Such results also decide the "
    "insights, so exclude any that only stands for a failure."
)
_MISFIT = (
    "A scatter of about {} is taken for noise.",
    "Other results contradict {}, which it does not follow closely.",
)
# A sum of small models misses exact results too, so that is no sign of noise or of a wrong result.
_MISFIT_OF_PARTS = ("It follows the results to about {}.", "It fits {} least well.")
_STAND_IN = "Asks do not use it: their algorithm is {}."

_ACCOUNT = rows_of(model_states, model_states.c.account)
_CHANGE = model_states.update().where(
    model_states.c.study_id == STUDY, model_states.c.account.is_distinct_from(sa.bindparam("new"))
)
_LATEST_TOLD = (
    rows_of(trials, trials.c.metrics, trials.c.parts)
    .where(trials.c.number > sa.bindparam("after"), trials.c.metrics.is_not(None))
    .where(~trials.c.excluded)
    .order_by(trials.c.parts.is_(None), trials.c.number.desc())
    .limit(1)
)


def account_of(study: StudyScope) -> str | None:
    return study.run(_ACCOUNT).scalar()


def store_account(study: StudyScope, account: Account) -> None:
    sentences = _sentences(study, account)
    study.run(_CHANGE, account=sentences, new=sentences)


def _sentences(study: StudyScope, account: Account) -> str | None:
    definition = study.definition
    names = list(definition.goals.signs)
    latest = study.run(_LATEST_TOLD, after=study.row.last_number - LATEST_TRIALS).first()
    unmodelled = [name for name in latest.metrics if name not in names] if latest else []
    noises = [f"{sd:.2g} in {brief(n)}" for n, sd in zip(names, account.noises, strict=True) if sd]
    results = counted(account.results, "result")
    if account.held < account.results:
        results = f"{account.held:,} of the {results}, as many as it has room for"
    contradicted = [row + 1 for row in account.contradicted]
    algorithm, avoided = definition.spec.algorithm.name, [row + 1 for row in account.under_cliffs]
    stands_in = algorithm in WITHOUT_A_PROCESS and account.kinds[0] != "radial"
    scatter, strays = _MISFIT_OF_PARTS if account.kinds[0] == "parts" else _MISFIT
    return joined(
        f"{KINDS[account.kinds[0]].format(metrics=listed([*map(brief, names)]))}, from {results}.",
        _STAND_IN.format(algorithm) if stands_in else None,
        _UNDER_CLIFFS.format(trials_named(avoided)) if avoided else None,
        scatter.format(listed(noises)) if noises else None,
        strays.format(trials_named(contradicted)) if contradicted else None,
        _on_parts(study, account, list(latest.parts or ()) if latest else []),
        _on_warm_start(definition.spec.warm_start, account),
        f"Other metrics are only stored: {_named(unmodelled)}." if unmodelled else None,
    )


def _on_parts(study: StudyScope, account: Account, names: list[str]) -> str | None:
    strays = [name for name in names if name not in study.definition.space.scales]
    if account.objections[0]:
        return f"The parts are not used, because {OBJECTIONS[account.objections[0]]}."
    if strays and len(strays) == len(names):
        return f"The parts are not used, because their names match no parameter: {_named(strays)}."
    if strays:
        return (
            f"{len(strays):,} of the {len(names):,} parts {'is' if len(strays) == 1 else 'are'} "
            f"not used, as no parameter has such a name: {_named(strays)}."
        )
    return None


def _on_warm_start(earlier: str | None, account: Account) -> str | None:
    if earlier is None:
        return None
    if any(account.uses_source):
        return f"It also learns from the results of {earlier}."
    return f"The results of {earlier} are not used: they say too little beside this study's own."


def _named(names: list[str]) -> str:
    return listed([*map(brief, names)])
