import pytest
from routelings.lab.training import embedding_cache


@pytest.fixture(autouse=True, scope="module")
def cache_directory(tmp_path_factory):
    """Keep the tests' vectors out of the user's cache directory."""
    directory = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(embedding_cache, "get_cache_directory", lambda: directory)
        yield directory
