"""An Optuna study's name, objectives and trials, for Nextbest."""

import hashlib
import re
from collections.abc import Set

import optuna
from optuna.trial import FrozenTrial, TrialState

from .._blocking.study import Study
from .._values import JSON
from ._runs import key_of

NAME_ATTRIBUTE = "nextbest_study"
NAMED_FOR = "nextbest:named_for"
MAX_OBJECTIVES = 4
STARTED = [state for state in TrialState if state != TrialState.WAITING]

# Under Hyperband a sampler is given a view of the study, which hides trials and attributes. So all
# of this goes to the storage.


def started_trials(study: optuna.Study) -> list[FrozenTrial]:
    trials = study._storage.get_all_trials(study._study_id, deepcopy=False, states=STARTED)
    # An enqueued trial that was cancelled has failed without a start.
    return [trial for trial in trials if trial.datetime_start]


def name_of(study: optuna.Study) -> str:
    """The one that it has kept, or else a new one, on which all of its processes agree."""
    if kept := _kept_name(study):
        return kept
    first = "".join(map(key_of, started_trials(study)[:1]))
    digest = hashlib.sha256(ascii((study.study_name, first)).encode()).hexdigest()
    words = re.findall("[A-Za-z0-9_.]+", re.sub("^no-name-.*", "", study.study_name))
    return "-".join(["optuna", *words])[:100] + f"-{digest[:12]}"


def keep_name(study: optuna.Study, name: str) -> None:
    if _kept_name(study) != name:
        study._storage.set_study_user_attr(study._study_id, NAME_ATTRIBUTE, name)
        study._storage.set_study_system_attr(study._study_id, NAMED_FOR, study.study_name)


def _kept_name(study: optuna.Study) -> str | None:
    """`optuna.copy_study` copies the attributes too, but a copy gets a study of its own."""
    owner = study._storage.get_study_system_attrs(study._study_id).get(NAMED_FOR)
    name: str | None = study._storage.get_study_user_attrs(study._study_id).get(NAME_ATTRIBUTE)
    return name if owner == study.study_name else None


def check_objectives(study: optuna.Study) -> None:
    if (count := len(study.directions)) > MAX_OBJECTIVES:
        raise ValueError(
            f"Nextbest takes at most {MAX_OBJECTIVES} objectives, and this study has {count}. "
            "Turn some into constraints, with `trial.set_constraint`."
        )


def objectives_of(study: optuna.Study) -> dict[str, str]:
    directions = [each.name.lower() for each in study.directions]
    attributes = study._storage.get_study_system_attrs(study._study_id)
    names = attributes.get(optuna.study.study._SYSTEM_ATTR_METRIC_NAMES) or []
    if len(set(filter(None, names))) != len(directions):
        names = (
            ["value"] if len(directions) == 1 else [f"value_{n}" for n in range(len(directions))]
        )
    return dict(zip(names, directions, strict=True))


def check_match(study: optuna.Study, found: Study, parameters: Set[str]) -> None:
    """Refuses a study of the right name that is about something else."""
    ours, theirs = list(objectives_of(study).values()), list(found.objectives.values())
    if ours != theirs:
        cause = f"its directions are {theirs}, and the Optuna study's are {ours}"
    elif parameters and parameters.isdisjoint(each["name"] for each in found.parameters):
        cause = "it has none of the Optuna study's parameters"
    else:
        return
    raise ValueError(f"The Nextbest study {found.name} does not fit: {cause}. Give another `name`.")


def fields_unlike(found: Study, fields: JSON) -> list[str]:
    """Those of a sampler that the study was not created with."""
    unlike = []
    for field, wanted in fields.items():
        if field == "algorithm":
            options = {"name": wanted} if isinstance(wanted, str) else wanted
            is_alike = options.items() <= found.raw[field].items()
        else:
            is_alike = not wanted or wanted == found.raw.get(field)
        if not is_alike:
            unlike.append(field)
    return unlike
