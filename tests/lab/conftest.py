import pytest

from tests.support.lab import ExperimentHarness
from tests.support.provider_mock import ProviderMock


@pytest.fixture
def harness(worker, workspace):
    return ExperimentHarness(worker, workspace)


@pytest.fixture
def provider(harness):
    """The workspace's model is a paid one, on a mock that always chooses the first route."""
    with ProviderMock() as mock:
        harness.write_env(mock.build_environment())
        yield mock
