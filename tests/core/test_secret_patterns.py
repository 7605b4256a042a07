import subprocess
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from routelings.core.redaction import create_redactor, redact

from tests.support.fake_secrets import FAKE_SECRETS, generate_token

COMMIT_HASH = generate_token(40, "0123456789abcdef")


@pytest.mark.parametrize("name", FAKE_SECRETS)
@pytest.mark.parametrize("template", ["{}", "It rejects {}. Why?", '{{"k": "{}"}}', "ID={}\nnext", "密钥{}无效"])
def test_key_of_a_known_format_is_fully_redacted(name, template):
    assert redact(template.format(FAKE_SECRETS[name])) == template.format("[hidden]")


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("my password is {} and it fails", "hunter2"),
        ("My password is {}.", "sunshine"),
        ("my old password was {}, can you check?", "Tr0ub4dor&3"),
        ('The password is "{}" but it fails', "correct horse battery"),
        ("The password for jo@example.com is {}", "Winter2031!"),
        ("I changed the password to {} today", "s3cr3t-pw"),
        ("user: jo\nPassword: {}\nThanks", "p@ssword"),
        ('{{"password": "{}"}}', "abc12345"),
        ("Server=db;Pwd={}", "x9!kq"),
        ("my passcode is {}", "481516"),
        ("Mein Passwort ist {}", "Sommer24"),
        ("aws_secret_access_key = {}", generate_token(19) + "/" + generate_token(20)),
        ("Authorization: Bearer {}", generate_token(32)),
        ("my API key is {}, and it fails", COMMIT_HASH),
        ("AccountName=a;AccountKey={};Suffix=b", generate_token(86) + "=="),
    ],
)
def test_secret_is_detected_by_its_preceding_context(template, secret):
    assert redact(template.format(secret)) == template.format("[hidden]")


@pytest.mark.parametrize("separator", ["\n", "\\n", " "])
def test_private_key_block_is_redacted(separator):
    lines = [f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END")]
    lines[1:1] = [generate_token(64), generate_token(64), "Ab3="]
    assert redact(f"Use {separator.join(lines)} to log in") == "Use [hidden] to log in"


@pytest.mark.parametrize(
    "text",
    [
        "my password is not working",
        "My password is wrong.",
        "my password is expired, and my password was stolen!",
        "My password is incorrect but I never changed it",
        "my password is too short",
        "my password is 12 characters long",
        'It says my password is "invalid"',
        "What my password is, I forgot",
        "Send a new password to jo2@example.com",
        "I need my password to login",
        "Password: forgotten",
        "- reset_password: lockouts and 2FA",
        '{"password": "account"}',
        'connect(password=os.environ["DB"])',
        "PWD=/home/user1/project",
        "Order ORD-2031-00048213-EU and parcel 1Z999AA10123456784 are late",
        "Request 3f2b8c1e-9a4d-4e7b-b6c5-0d1e2f3a4b5c failed",
        f"Crash at commit {COMMIT_HASH} in static/js/main.{COMMIT_HASH[:20]}.chunk.js",
        f"sha256:{generate_token(64, '0123456789abcdef')}",
        "at org.example.billing.InvoiceServiceImplementation.charge(InvoiceServiceImplementation.java:42)",
        f"Charge ch_{generate_token(24)} with pk_live_{generate_token(24)}",
        "The token is expired and the API key is not accepted",
    ],
)
def test_an_ordinary_ticket_is_unchanged(text):
    assert redact(text) == text


fragments = st.sampled_from([*FAKE_SECRETS.values(), "my password is", "hunter2", "token:", '"', "[hidden]"])


@pytest.mark.slow
@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(fragments | st.text(max_size=8), max_size=6).map(" ".join))
def test_redaction_removes_every_key_and_is_idempotent(text):
    redacted = redact(text)
    assert not any(secret in redacted for secret in FAKE_SECRETS.values())
    assert redact(redacted) == redacted == create_redactor()(text)


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["eyJ", "a1B", "password is ", "password for ", "token=", "aws key ", "sk-", "."])
def test_repetitive_input_takes_linear_time(unit):
    start_time = time.process_time()
    redact(unit * (200_000 // len(unit)))
    assert time.process_time() - start_time < 3


@pytest.mark.slow
def test_the_library_is_imported_on_demand_and_never_connects():
    script = """
import sys
from routelings.core.redaction import redact
events = []
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and events.append(event))
redact("anthropic:claude-sonnet-4-5-20250929 gguf:/home/jo/models/Meta-Llama-3.1-8B-Instruct-Q4_K_M.gguf")
print("detect_secrets" in sys.modules)
redact(sys.stdin.read())
print("detect_secrets" in sys.modules, events)
"""
    secrets = " ".join(FAKE_SECRETS.values())
    result = subprocess.run([sys.executable, "-c", script], input=secrets, capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == ["False", "True []"]


@pytest.mark.slow
@pytest.mark.parametrize("captures_warnings", [False, True])
def test_library_import_preserves_the_warning_handler(captures_warnings):
    script = f"""
import logging, sys, warnings
from routelings.core.redaction import redact
logging.captureWarnings({captures_warnings})
original_showwarning = warnings.showwarning
redact(sys.stdin.read())
print("detect_secrets" in sys.modules, warnings.showwarning is original_showwarning)
"""
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, input=FAKE_SECRETS["aws"], capture_output=True, text=True, check=True)
    assert result.stdout == "True True\n"
