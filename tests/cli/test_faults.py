"""Command output after a network failure, a corrupt cache entry or unusual router source."""

import json
import os
import shutil

import pytest
from routelings.course.catalog import find_challenge
from routelings.models.local import store

P2 = find_challenge("p2")
NO_NETWORK = {"HF_ENDPOINT": "http://127.0.0.1:1"}
CHAT_ROUTER = """from pydantic_ai import Agent
from routelings import small_model
async def handle(query): return (await Agent(small_model).run(query, model_settings={"max_tokens": 3})).output
"""


@pytest.fixture
def workspace_cache(workspace):
    """A cache in the workspace, with links to the default cache's models and no responses."""
    store.ensure_encoder_files(), store.ensure_chat_model_file("builtin:small")
    directory = workspace.root / "cache"
    shutil.copytree(store.get_cache_directory() / "models", directory / "models", copy_function=os.symlink)
    return directory


def test_download_failure_is_reported_once(run_cli, tmp_path):
    result = run_cli("run", "p2", env=NO_NETWORK | {"ROUTELINGS_CACHE_DIR": str(tmp_path / "empty")})
    assert result.returncode == 2
    assert (result.stdout + result.stderr).count("Can't download") == 1


def test_cache_directory_from_env_file_is_used(workspace, run_cli, workspace_cache, tmp_path):
    (workspace.root / ".env").write_text("ROUTELINGS_CACHE_DIR=cache\nROUTELINGS_MODEL=builtin:small")
    workspace.get_start_path(P2).write_text(CHAT_ROUTER)
    cache_variables = {"ROUTELINGS_CACHE_DIR": "", "XDG_CACHE_HOME": str(tmp_path)}
    result = run_cli("run", "p2", "--alone", "-q", "Hello", env=NO_NETWORK | cache_variables)
    assert "download" not in result.stdout.lower()
    assert len(list((workspace_cache / "answers").iterdir())) == 1


def test_corrupt_cache_entry_is_reported_once(workspace, run_cli, workspace_cache):
    (workspace.root / "writer.py").write_text(CHAT_ROUTER)

    def run_router():
        settings = {"ROUTELINGS_CACHE_DIR": "cache", "ROUTELINGS_MODEL": "builtin:small"}
        result = run_cli("run", "../writer.py", "-q", "Hello", "--json", cwd=workspace.root / "start", env=settings)
        return json.loads(result.stdout)["cases"][0]["answer"], "was corrupt" in result.stderr

    answer, _ = run_router()
    (entry,) = (workspace_cache / "answers").iterdir()
    entry.write_text("{")
    assert [run_router(), run_router()] == [(answer, True), (answer, False)]


def test_key_in_router_source_is_redacted_in_all_output(workspace, run_cli):
    key = "3f9a1c7e5b2d48f0a6c4e8b1d7f3a9c5"  # Azure keys have no recognizable prefix
    source = f'api_key = "{key}"\nasync def handle(query):\n print("[route] a ", api_key)\n raise KeyError(api_key)\n'
    workspace.get_start_path(P2).write_text(source)
    results = [
        run_cli("run", "p2", "--alone", "-q", "Hello", "--json"),
        run_cli("diff", "p2"),
        run_cli("log", "--json"),
    ]
    for result in results:
        assert "[hidden]" in result.stdout
        assert key not in result.stdout + result.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_diff_decodes_bom_and_crlf(workspace, run_cli, encoding):
    workspace.get_start_path(P2).write_text(P2.reference, encoding=encoding, newline="\r\n")
    assert json.loads(run_cli("diff", "p2", "--json").stdout)["diff"] == ""
