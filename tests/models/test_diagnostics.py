import os
import shutil
from types import SimpleNamespace

import pytest
from routelings.models.diagnostics import run_diagnostics
from routelings.models.settings import load_settings

pytestmark = pytest.mark.usefixtures("empty_cache")


def collect_diagnostics(root, env=""):
    (root / ".env").write_text(env)
    return {result.subject: result for result in run_diagnostics(root, load_settings(root))}


def test_empty_cache_passes_and_reports_download_sizes(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=5e9))
    results = collect_diagnostics(tmp_path)
    assert [results[name].ok for name in results] == [None, None, None, None, True]
    assert "480 MB" in results["other languages"].detail
    assert "24 MB" in results["matcher"].detail and "726 MB" in results["builtin"].detail


def test_insufficient_disk_space_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=5e8))
    assert collect_diagnostics(tmp_path)["disk"].ok is False


def test_missing_key_and_misspelled_variables_are_reported(tmp_path):
    results = collect_diagnostics(
        tmp_path, "ROUTELINGS_MODEL=openai:x\nOPEN_API_KEY=12345678\nROUTELINGS_SMAL_MODEL=builtin"
    )
    assert results["openai:x"].ok is False and "OPENAI_API_KEY" in results["openai:x"].fix
    assert results["OPEN_API_KEY"].fix == "Did you mean OPENAI_API_KEY?"
    assert results["ROUTELINGS_SMAL_MODEL"].fix == "Did you mean ROUTELINGS_SMALL_MODEL?"


def test_unused_or_shadowed_key_is_reported_without_its_value(tmp_path):
    os.environ["ANTHROPIC_API_KEY"] = "abc123"
    assert "ROUTELINGS_MODEL=anthropic:" in collect_diagnostics(tmp_path)["ANTHROPIC_API_KEY"].fix
    results = collect_diagnostics(tmp_path, "ANTHROPIC_API_KEY=xyz789\nROUTELINGS_MODEL=anthropic:x")
    assert "shell" in results["ANTHROPIC_API_KEY"].detail
    assert "abc123" not in str(results) and "xyz789" not in str(results)


def test_diagnostics_send_no_request(tmp_path, mock):
    os.environ.update(mock.build_environment())
    assert collect_diagnostics(tmp_path)["openai-chat:mock"].ok
    assert not mock.requests


@pytest.mark.parametrize(("content", "ok"), [(b"GGUF....", True), (b"<html>", False), (None, False)])
def test_gguf_file_header_is_validated(tmp_path, content, ok):
    if content:
        (tmp_path / "mine.gguf").write_bytes(content)
    assert collect_diagnostics(tmp_path, "ROUTELINGS_MODEL=gguf:mine.gguf")[f"gguf:{tmp_path / 'mine.gguf'}"].ok is ok


def test_quarantined_file_is_reported(tmp_path, empty_cache):
    (empty_cache / "answers").mkdir(parents=True)
    (empty_cache / "answers" / "one.damaged").touch()
    assert "one.damaged" in collect_diagnostics(tmp_path)["cache"].detail
