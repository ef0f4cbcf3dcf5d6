"""Nextbest as Optuna's sampler and pruner. It needs the extra `optuna`."""

from importlib.util import find_spec

if find_spec("optuna") is None:
    raise ModuleNotFoundError(
        "nextbest_client.optuna needs Optuna: pip install optuna", name="optuna"
    )

from ._importing import import_study
from ._pruner import NextbestPruner
from ._sampler import NextbestSampler

__all__ = ["NextbestPruner", "NextbestSampler", "import_study"]
