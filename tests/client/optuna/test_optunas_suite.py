"""Optuna's own tests of a sampler. `SingleOnlySamplerTestCase` is for samplers that refuse several
objectives, and so does not apply."""

import pytest
from optuna.testing import pytest_samplers

from nextbest_client import Client
from nextbest_client.optuna import NextbestSampler


@pytest.fixture(scope="module")
def shared_client(server):
    with Client(server.url) as client:
        yield client


class TestNextbestSampler(
    pytest_samplers.BasicSamplerTestCase,
    pytest_samplers.RelativeSamplerTestCase,
    pytest_samplers.MultiObjectiveSamplerTestCase,
):
    @pytest.fixture
    def sampler(self, shared_client):
        return lambda: NextbestSampler(shared_client, seed=0)
