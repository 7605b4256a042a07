import os
from unittest.mock import patch

import pytest
from routelings.core import redaction
from routelings.core.redaction import redact
from routelings.models.settings import load_settings

KEY = "9d1f0c77e2ab4356"


@pytest.fixture(autouse=True)
def isolate_known_keys(monkeypatch):
    monkeypatch.setattr(redaction, "_registered_keys", set())
    with patch.dict(os.environ):
        yield


@pytest.mark.parametrize("name", ["OPENAI_API_KEY", "HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "db_password", "MY_APIKEY"])
def test_value_of_a_secret_variable_is_redacted(name):
    os.environ[name] = KEY
    assert redact(f"sent {KEY}, {KEY[:4]}****{KEY[-4:]} and ...{KEY[-4:]}") == "sent [hidden], [hidden] and [hidden]"


def test_key_from_a_deleted_env_file_is_redacted(tmp_path):
    (tmp_path / ".env").write_text(f"GOOGLE_API_KEY={KEY}")
    load_settings(tmp_path)
    (tmp_path / ".env").unlink()
    assert redact(KEY) == "[hidden]"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://me:p@ss@example.com/v1", "https://[hidden]@example.com/v1"),
        ("https://token@example.com", "https://[hidden]@example.com"),
        ("https://example.com/v1?key=abcdefgh123&alt=sse", "https://example.com/v1?key=[hidden]&alt=sse"),
        ("Incorrect API key provided: abcd****wxyz.", "Incorrect API key provided: [hidden]."),
        ("use sk-proj-****wxyz", "use [hidden]"),
        ("api_key='sk-" + "a1" * 16 + "'", "api_key='[hidden]'"),
    ],
)
def test_credential_is_detected_by_its_format(text, expected):
    assert redact(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Well...maybe ***not*** a task-force-of-twenty-letters-or-more",
        "Mail me@example.com about http://localhost:8080/@me",
        "none of the password reset mails came, and the key is not-needed",
        "/home/someone/key.pem",
        '{"url":"http://localhost:8080","mail":"me@example.com"}',
    ],
)
def test_text_without_secrets_is_unchanged(text):
    os.environ.update(OLLAMA_API_KEY="none", VLLM_API_KEY="not-needed", SSL_KEY_FILE="/home/someone/key.pem")
    os.environ.update(POSTGRES_PASSWORD="password")
    assert redact(text) == text


@pytest.mark.parametrize(
    "line",
    [
        'Provider(api_key="{}")',
        "os.environ['AZURE_OPENAI_API_KEY'] = '{}'",
        'KEY: str = "{}',
        "AZURE_OPENAI_API_KEY={}",
        'os.getenv("GROQ_API_KEY", "{}")',
    ],
)
def test_key_literal_in_source_code_is_redacted(line):
    assert redact(line.format("b71c0de94af2468ab71c0de94af2468a")) == line.format("[hidden]")


@pytest.mark.parametrize(
    "line",
    [
        'key = "a_long_name_without_any_digit"',
        "SORT_KEY=nameOfAFunctionInV2Style(row)",
        'Literal["reset_password", "card_not_recognised_tier_2"]',
    ],
)
def test_source_code_without_keys_is_unchanged(line):
    assert redact(line) == line
