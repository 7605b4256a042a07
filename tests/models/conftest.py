import os

import pytest
from routelings.core import redaction
from routelings.models.local import store
from routelings.models.providers.catalog import PROVIDERS

from tests.support.provider_mock import ProviderMock


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch):
    """Remove the developer's settings and keys, and restore `os.environ` after the test."""
    original_environment = dict(os.environ)
    for provider in PROVIDERS.values():
        for name in (*provider.key_variables, provider.url_variable):
            os.environ.pop(name, None)
    for name in original_environment:
        if name.startswith(("ROUTELINGS_", "_ROUTELINGS_", "OPENAI_", "GOOGLE_")) and name != "ROUTELINGS_CACHE_DIR":
            os.environ.pop(name, None)
    os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")
    monkeypatch.setattr(redaction, "_registered_keys", set())
    monkeypatch.setattr(store, "_reporter", None)
    yield
    os.environ.clear()
    os.environ.update(original_environment)


@pytest.fixture
def empty_cache(isolated_environment, tmp_path):
    os.environ["ROUTELINGS_CACHE_DIR"] = str(tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def mock():
    with ProviderMock() as server:
        yield server
