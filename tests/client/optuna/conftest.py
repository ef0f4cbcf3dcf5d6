import optuna
import pytest

from nextbest_client.optuna import NextbestSampler


@pytest.fixture(autouse=True)
def _quiet_optuna():
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    yield
    optuna.logging.set_verbosity(verbosity)


@pytest.fixture
def new_sampler(client):
    """Without a model, which is all that the bookkeeping needs, and much quicker."""
    return lambda **options: NextbestSampler(client, **{"seed": 0, "algorithm": "random"} | options)


@pytest.fixture
def new_study(new_sampler):
    return lambda **options: optuna.create_study(sampler=new_sampler(), **options)
