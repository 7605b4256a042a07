import pytest
from routelings.course.catalog import find_challenge

from tests.support.routers import run_router


@pytest.fixture
def run_live(worker, workspace, monkeypatch):
    """A function that runs a challenge's starter and reference on the built-in models and returns their records."""
    monkeypatch.chdir(workspace.root)

    def run_starter_and_reference(challenge_id, *queries, **options):
        challenge = find_challenge(challenge_id)
        paths = (workspace.get_start_path(challenge), workspace.get_reference_path(challenge))
        starter, reference = (run_router(worker, workspace, path, *queries, **options) for path in paths)
        assert [record.problem for record in starter + reference if record.problem] == []
        return starter, reference

    return run_starter_and_reference
