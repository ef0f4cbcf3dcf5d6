"""Copying an Optuna study."""

import secrets

import optuna

from .._blocking.client import Client
from .._blocking.study import Study
from ._mirror import Mirror, Options
from ._studies import check_objectives, name_of


def import_study(client: Client, study: optuna.Study, name: str | None = None) -> Study:
    """Make a Nextbest study of the space and the finished trials. The Optuna study is only read.

    Another call adds the trials that are new since. `NextbestSampler(client, name=name)` goes on in
    it. By default, the name is the one that a sampler would choose.
    """
    if not (isinstance(client, Client) and isinstance(study, optuna.Study)):
        raise TypeError(
            "import_study takes a Client and then an Optuna study, as from optuna.load_study. "
            f"It was given: {type(client).__name__}, {type(study).__name__}."
        )
    check_objectives(study)
    mirror = Mirror(client, name or name_of(study), Options(secrets.randbits(31), {}))
    if (imported := mirror.update(study)) is None:
        raise ValueError(
            f"No trial of {study.study_name!r} has a parameter, so there is no space to import."
        )
    return imported.refresh()
