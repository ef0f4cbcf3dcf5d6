"""The pruner."""

import logging

import optuna
from optuna.pruners import BasePruner
from optuna.samplers import PartialFixedSampler
from optuna.trial import FrozenTrial

from .._errors import ConflictError, NotFoundError, ServerError, UnreachableError
from ._curves import send_reports
from ._sampler import NextbestSampler

logger = logging.getLogger("nextbest_client")


class NextbestPruner(BasePruner):
    """Prunes a trial when the server says that it should stop. It needs a `NextbestSampler`."""

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        sampler = study.sampler
        if isinstance(sampler, PartialFixedSampler):
            sampler = sampler._base_sampler
        if not isinstance(sampler, NextbestSampler):
            raise TypeError(
                f"NextbestPruner needs a NextbestSampler, and this study's sampler is {sampler}."
            )
        running = sampler._running(study, trial)
        if running.is_cut_off or not trial.intermediate_values:
            return False
        try:
            if (link := sampler._link(study, trial, running, trial)) is None:
                return False
            send_reports(link, trial)
        except (ConflictError, NotFoundError, ServerError, UnreachableError) as error:
            # The evaluation is worth more. If the server stays away, its end raises the error.
            logger.warning("Trial %d goes on without pruning: %s", trial.number, error)
            running.is_cut_off = True
            return False
        return link.should_stop
