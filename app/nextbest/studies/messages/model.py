"""A study's `model`: what is modelled, and what has been told but is not used."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from nextbest.errors import brief
from nextbest.optimize.contract import Account, Objection, Proxy
from nextbest.optimize.strategy import WITHOUT_A_PROCESS
from nextbest.spec.requests import Parts
from nextbest.spec.study import StudySpec
from nextbest.store.tables import model_states, trials
from nextbest.studies.definition import Definition
from nextbest.studies.messages.caveats import seems_spoilt
from nextbest.studies.messages.wording import (
    MAX_NAMED,
    counted,
    grouped,
    joined,
    listed,
    named,
    trials_named,
)
from nextbest.studies.scope import STUDY, StudyScope, rows_of

LATEST_TRIALS = 64
"""The names of parts and metrics are taken from among so many."""

KINDS = {
    "process": "A Gaussian process models {metrics}",
    "radial": "A radial-basis network models {metrics}",
    "parts": "A small Gaussian process for each part, and one for their total, model {metrics}",
}
_ANY_KIND = "A model of the kind `{kind}` models {metrics}"
OBJECTIONS: dict[Objection, str] = {
    "tasks": "some task has fewer than two results with parts",
    "size": "there is no room for the tables of so many metrics and tasks",
    "algorithm": "only the default algorithm, kernel and acquisition function model them",
    "continuous": "among so few parameters, the total alone locates a continuous one better",
    "labels": "most parameters have too many unordered values, or are permutations",
    "unexplained": "too few results have them, or their sum explains too little of the total",
    "not_local": "they don't depend on their own parameters and those that the graph ties to them",
}
_UNDER_CLIFFS = (
    "The search keeps away from {}, far worse than the rest. Such results also decide the "
    "insights, so exclude any that only stands for a failure."
)
# By whether the model has parts. A sum of small models misses exact results too, so that is no sign
# of noise or of a wrong result.
_SCATTER = {
    False: "A scatter of about {} is taken for noise.",
    True: "It follows the results to about {}.",
}
_STRAYS = {
    False: "Other results contradict {}, which it does not follow closely.",
    True: "It fits {} least well.",
}
_AGREEMENT = "has a correlation of {correlation:.2f} with {target}, over {pairs}"
_PROXIES = {
    "used": f"It learns from {{task}}, which {_AGREEMENT}.",
    "unproven": "It does not learn from {task} yet, which has been compared on only {pairs}.",
    "unrelated": f"It does not learn from {{task}}, which {_AGREEMENT}.",
    "lacks_parts": "It does not learn from {task}, which lacks the parts that {target} has.",
}
_ON_DEAR = " It is not run for more, as its `cost` is over half that of {target}."
_STAND_IN = "Asks do not use it: their algorithm is {}."
_ON_STOPPED = "Stopped runs count by the results that their curves were heading for."

_ANY_STOPPED = rows_of(trials, trials.c.number).where(trials.c.status == "stopped").limit(1)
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
    unmodelled = (
        [m for m in latest.metrics if m not in definition.goals.part_signs] if latest else []
    )
    noises = grouped(
        (kind == "parts", f"{sd:.2g} in {brief(name)}")
        for name, kind, sd in zip(names, account.kinds, account.noises, strict=True)
        if sd
    )
    by_kind = grouped(zip(account.kinds, names, strict=True))
    unknown = by_kind.pop("unknown", None)
    models = [
        KINDS.get(kind, _ANY_KIND).format(kind=kind, metrics=named(own))
        for kind, own in by_kind.items()
    ]
    results = counted(account.results, "result")
    if account.held < account.results:
        results = f"{account.held:,} of the {results}, as many as it has room for"
    contradicted = [row + 1 for row in account.contradicted]
    algorithm, avoided = definition.spec.algorithm.name, [row + 1 for row in account.under_cliffs]
    stands_in = algorithm in WITHOUT_A_PROCESS and account.kinds[0] != "radial"
    strays = _STRAYS["parts" in account.kinds]
    return joined(
        f"{models[0]}, from {results}.",
        *(f"{each}." for each in models[1:]),
        _ON_STOPPED if study.run(_ANY_STOPPED).first() else None,
        f"No result has measured {named(unknown)}." if unknown else None,
        *(_on_proxy(definition, each) for each in account.proxies[:MAX_NAMED]),
        *_on_guards(definition, account),
        *_on_groups(definition.spec, "parts" in account.kinds or bool(account.guarded)),
        _STAND_IN.format(algorithm) if stands_in else None,
        _UNDER_CLIFFS.format(trials_named(avoided)) if avoided else None,
        *(_SCATTER[by_parts].format(listed(own)) for by_parts, own in noises.items()),
        seems_spoilt(account.outliers, "so the model leaves {them} out."),
        strays.format(trials_named(contradicted)) if contradicted else None,
        *_on_parts(study, account, (latest and latest.parts) or {}),
        _on_warm_start(definition.spec.warm_start, names, account),
        f"Other metrics are only stored: {named(unmodelled)}." if unmodelled else None,
    )


def _on_proxy(definition: Definition, proxy: Proxy) -> str:
    return (_PROXIES[proxy.verdict] + _ON_DEAR * proxy.is_dear).format(
        task=brief(definition.space.tasks[proxy.task]),
        target=brief(definition.spec.target),
        pairs=counted(proxy.pairs, "configuration"),
        correlation=proxy.correlation,
    )


def _on_guards(definition: Definition, account: Account) -> Iterator[str]:
    counts = dict(zip(definition.goals.part_signs, account.guarded, strict=False))
    for metric in definition.goals.guards.metrics:
        if count := counts.get(metric):
            parts = (
                "its one part that varies"
                if count == 1
                else f"each of the {count:,} parts that vary"
            )
            yield f"For the guards on {brief(metric)}, a small Gaussian process models {parts}."
        else:
            yield (
                f"The guards on {brief(metric)} do not steer the search yet: no part with a limit "
                "has been seen to vary."
            )


def _on_groups(spec: StudySpec, has_parts: bool) -> Iterator[str]:
    if has_parts and any(len(group.parameters) > 1 for group in spec.groups):
        yield "Each group's parameters are learnt together."
    unplaced = [group.name for group in spec.groups if group.latitude is None]
    if spec.graph is None and len(spec.groups) - len(unplaced) > 1:
        left_out = f", and leaves out those without one: {named(unplaced)}" if unplaced else ""
        yield f"The graph follows from the groups' positions{left_out}."


def _on_parts(study: StudyScope, account: Account, parts: Parts) -> Iterator[str]:
    """`parts` are those of the latest result that has any."""
    goals, known = study.definition.goals, study.definition.nodes.known
    metrics = list(goals.signs)
    owner = "group or parameter" if study.definition.spec.groups else "parameter"
    told = grouped(
        (metric, name)
        for name, part in parts.items()
        for metric in (part if isinstance(part, dict) else metrics[:1])
    )
    reasons = {}
    for metric, kind, objection in zip(metrics, account.kinds, account.objections, strict=True):
        if metric in told and kind == "radial":
            objection = "algorithm"
        if objection:
            reasons[metric] = OBJECTIONS[objection]
        elif metric in told and kind != "parts" and known.keys().isdisjoint(told[metric]):
            reasons[metric] = f"their names match no {owner}: {named(told[metric])}"
    for reason, own in grouped((reason, metric) for metric, reason in reasons.items()).items():
        whose = f" of {named(own)}" if len(goals.part_signs) > 1 else ""
        use = " for the total" if set(own) & set(goals.guards.metrics) else ""
        yield f"The parts{whose} are not used{use}, because {reason}."
    by_guard = grouped((goals.guards.watch(name), name) for name in parts if name not in known)
    if unplaced := by_guard.get(True):
        yield (
            f"No {owner} has the name of some guarded parts, so only the results can show what "
            f"moves them: {named(unplaced)}."
        )
    strays = by_guard.get(False)
    if strays and any(metric in told and metric not in reasons for metric in metrics):
        yield (
            f"{len(strays):,} of the {len(parts):,} parts {'is' if len(strays) == 1 else 'are'} "
            f"not used, as no {owner} has such a name: {named(strays)}."
        )
    if others := [metric for metric in told if metric not in goals.part_signs]:
        yield f"The parts of other metrics are only stored: {named(others)}."


def _on_warm_start(earlier: str | None, metrics: Sequence[str], account: Account) -> str | None:
    if earlier is None:
        return None
    unused = [name for name, uses in zip(metrics, account.uses_source, strict=True) if not uses]
    if len(unused) == len(metrics):
        return (
            f"The results of {earlier} are not used: they say too little beside this study's own."
        )
    exception = f", but they say too little about {named(unused)}" if unused else ""
    return f"It also learns from the results of {earlier}{exception}."
