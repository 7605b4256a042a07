import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from routelings.core.errors import SetupError
from routelings.models.registry import build_model
from routelings.models.settings import Settings, apply_env, load_settings, read_env_file

ENV_EXAMPLE = (Path(__file__).parents[2] / ".env.example").read_text(encoding="utf-8")
PROVIDER_BLOCKS = [
    block
    for block in ENV_EXAMPLE.split("\n\n")
    if re.search("ROUTELINGS_MODEL=(?!gguf)", block) and "=builtin" not in block
]


def test_api_key_alone_does_not_select_a_provider(tmp_path):
    os.environ["OPENAI_API_KEY"] = "a-key-that-lies-around"
    settings = load_settings(tmp_path)
    assert settings == Settings(model="builtin", small_model="builtin:small")
    assert not settings.is_paid


def test_precedence_is_flag_then_shell_then_env_file(tmp_path):
    (tmp_path / ".env").write_text("ROUTELINGS_MODEL=openai:file")
    os.environ["ROUTELINGS_MODEL"] = ""
    assert load_settings(tmp_path) == Settings(model="openai:file", small_model="openai:file")
    os.environ["ROUTELINGS_MODEL"] = "openai:shell"
    assert load_settings(tmp_path).model == "openai:shell"
    assert load_settings(tmp_path, model="openai:flag").model == "openai:flag"


@pytest.mark.parametrize("spec", ["openai:x", "ollama:x", "vllm:x", "someone-new:x"])
def test_every_remote_spec_counts_as_paid(tmp_path, spec):
    assert load_settings(tmp_path, model=spec, small_model="builtin").is_paid
    assert load_settings(tmp_path, small_model=spec).is_paid
    assert not load_settings(tmp_path, model="gguf:a/b/c.gguf").is_paid


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_env_file_is_read_in_common_encodings(tmp_path, encoding):
    lines = ['export ROUTELINGS_MODEL = "OpenAI: x" # mine', "# café", "", "  A_KEY='k#1'  ", "EMPTY=", "B=b "]
    (tmp_path / ".env").write_bytes("\r\n".join(lines).encode(encoding))
    assert load_settings(tmp_path).model == "openai:x"
    assert read_env_file(tmp_path) == {"ROUTELINGS_MODEL": "OpenAI: x", "A_KEY": "k#1", "B": "b"}


@pytest.mark.parametrize("line", ['KEY="topsecret', "topsecret", "KEY: topsecret", "KEY=top\0secret"])
def test_syntax_error_gives_line_number_without_content(tmp_path, line):
    (tmp_path / ".env").write_text(f"A=1\n\n{line}\n")
    with pytest.raises(SetupError, match="Line 3 of") as caught:
        load_settings(tmp_path)
    assert "secret" not in str(caught.value).replace(str(tmp_path), "")


def test_apply_env_tracks_edits_and_preserves_shell_variables(tmp_path):
    os.environ["FROM_SHELL"] = "shell"
    (tmp_path / ".env").write_text("EDITED=1\nREMOVED=1\nFROM_SHELL=file")
    apply_env(tmp_path)
    (tmp_path / ".env").write_text("EDITED=2")
    apply_env(tmp_path)
    assert [os.environ.get(name) for name in ("EDITED", "REMOVED", "FROM_SHELL")] == ["2", None, "shell"]


@pytest.mark.slow
def test_env_file_edit_overrides_value_inherited_by_child_process(tmp_path):
    (tmp_path / ".env").write_text("ROUTELINGS_MODEL=openai:old")
    apply_env(tmp_path)
    (tmp_path / ".env").write_text("ROUTELINGS_MODEL=openai:new")
    code = "import pathlib, routelings.models.settings as s; print(s.load_settings(pathlib.Path()).model)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "openai:new"


def test_relative_paths_resolve_against_the_workspace(tmp_path):
    file = tmp_path / "a" / "b" / "c.gguf"
    (tmp_path / ".env").write_text("ROUTELINGS_MODEL=gguf:a/b/c.gguf\nROUTELINGS_CACHE_DIR=kept")
    assert load_settings(tmp_path).model == "gguf:a/b/c.gguf"
    file.parent.mkdir(parents=True)
    file.touch()
    assert load_settings(tmp_path).model == f"gguf:{file}"
    assert read_env_file(tmp_path)["ROUTELINGS_CACHE_DIR"] == str(tmp_path / "kept")


@pytest.mark.parametrize(
    ("spec", "expected_fix"),
    [
        ("bultin", "Did you mean builtin?"),
        ("builtin:smal", "Did you mean builtin:small?"),
        ("builtin-small", "Did you mean builtin:small?"),
        ("gpt-6-luna", "Did you mean openai:gpt-6-luna?"),
        ("anthropic/claude-x", "Did you mean anthropic:claude-x?"),
        ("qwen3:4b", "Did you mean ollama:qwen3:4b?"),
        ("mine.gguf", "Did you mean gguf:mine.gguf?"),
        ("openai:", "provider:model"),
        ("gguf:", "gguf:PATH"),
        ("http://localhost:8080", "provider:model"),
    ],
)
def test_invalid_spec_error_suggests_a_fix(tmp_path, spec, expected_fix):
    with pytest.raises(SetupError, match="--model") as caught:
        load_settings(tmp_path, model=spec)
    assert expected_fix in caught.value.fix


def test_unedited_env_example_sets_no_variable(tmp_path):
    (tmp_path / ".env").write_text(ENV_EXAMPLE)
    assert read_env_file(tmp_path) == {}
    assert len(PROVIDER_BLOCKS) == 6


@pytest.mark.slow
@pytest.mark.parametrize("block", PROVIDER_BLOCKS, ids=lambda block: block.split()[2])
def test_each_block_of_the_example_needs_only_its_key(tmp_path, block):
    (tmp_path / ".env").write_text(re.sub(r"(?m)^# (?=\w+=)", "", block).replace("_KEY=", "_KEY=some-key"))
    apply_env(tmp_path)
    settings = load_settings(tmp_path)
    for spec in (settings.model, settings.small_model):
        assert build_model(spec).model_name == spec.partition(":")[2]
        assert not build_model(spec).profile.get("deprecation")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (r'ROUTELINGS_MODEL="gguf:C:\new\tiny.gguf"', r"gguf:C:\new\tiny.gguf"),
        (r'export ROUTELINGS_MODEL = "gguf:models\a b.gguf"  # "mine"', r"gguf:models\a b.gguf"),
        (r'ROUTELINGS_MODEL="gguf:C:\\new\\tiny.gguf"', r"gguf:C:\new\tiny.gguf"),
        (r'HF_HOME="D:\temp\"', "D:\\temp\\"),
        (r'SHARE="\\nas\files"', r"\\nas\files"),
        (r"SHARE='\\nas\files'", r"\\nas\files"),
        (r"SHARE=C:\new", r"C:\new"),
        (r'GREETING="one\ntwo \"three\""', 'one\ntwo "three"'),
    ],
)
def test_quoted_windows_path_keeps_its_backslashes(tmp_path, line, expected):
    (tmp_path / ".env").write_text(f'{line}\r\nOTHER="value"\n')
    assert list(read_env_file(tmp_path).values()) == [expected, "value"]


def test_large_tier_is_free_and_keeps_the_small_default(tmp_path):
    settings = load_settings(tmp_path, model="Builtin: Large")
    assert (settings.model, settings.small_model) == ("builtin:large", "builtin:small")
    assert settings.has_free_routing
