"""`eval` and `bench` as commands: JSON output, exit statuses, the consent prompt and signals."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.support.lab import CLASSIFIER_ROUTER, FIRST_WORD_ROUTER, build_billing_rows
from tests.support.provider_mock import FaultResponse
from tests.support.workbooks import write_workbook

EVAL = ("eval", "router.py", "cases.csv")
COMMAND = [sys.executable, "-P", "-m", "routelings", *EVAL]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and a pseudo-terminal")


def test_eval_defaults_to_the_desk(run_cli):
    result = run_cli("eval", "--json", "--sample", 12)
    document = json.loads(result.stdout)
    assert (result.returncode, document["cases"], document["errors"]) == (0, 12, 0)
    assert document["file"].endswith("desk.py")
    assert document["baseline"]["accuracy"] < document["accuracy"] <= 1


@pytest.mark.parametrize(("min_accuracy", "status"), [("0.75", 0), ("76%", 1), ("75", 2)])
def test_min_accuracy_sets_the_exit_status(run_cli, harness, min_accuracy, status):
    harness.write_router(FIRST_WORD_ROUTER, [*build_billing_rows(3), ("billing again", "technical")])
    assert run_cli(*EVAL, "--min-accuracy", min_accuracy).returncode == status


def test_a_router_that_always_raises_exits_1(run_cli, harness):
    harness.write_router("async def handle(query):\n    1 / 0", build_billing_rows(2))
    result = run_cli(*EVAL, "--json")
    assert (result.returncode, json.loads(result.stdout)["errors"]) == (1, 2)


def test_without_a_terminal_a_paid_run_requires_the_yes_flag(run_cli, harness, provider):
    harness.write_router(CLASSIFIER_ROUTER, build_billing_rows(3))
    result = run_cli(*EVAL, stdin="y\n")
    assert (result.returncode, provider.requests) == (2, [])
    assert "About 3 calls" in result.stderr
    assert "--yes" in result.stderr


@posix_only
@pytest.mark.parametrize(("user_input", "status", "calls"), [(b"\n", 2, 0), (b"y\n", 0, 3)])
def test_a_terminal_prompts_for_consent(harness, provider, user_input, status, calls):
    harness.write_router(CLASSIFIER_ROUTER, build_billing_rows(3))
    master_fd, slave_fd = os.openpty()
    os.write(master_fd, user_input)
    result = subprocess.run(COMMAND, cwd=harness.workspace.root, stdin=slave_fd, capture_output=True, timeout=120)
    os.close(master_fd)
    os.close(slave_fd)
    assert b"Continue?" in result.stderr
    assert (result.returncode, len(provider.requests)) == (status, calls)


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_killed_eval_resumes(run_cli, harness, provider, name):
    harness.write_router(CLASSIFIER_ROUTER, build_billing_rows(6))
    provider.script += [None] * 4 + [FaultResponse(hang=True)]
    journals = harness.workspace.root / ".routelings" / "unfinished"
    with subprocess.Popen(
        [*COMMAND, "--yes", "--concurrency", "1"],
        cwd=harness.workspace.root,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        while len(provider.requests) < 5 or sum(path.read_text().count("\n") for path in journals.glob("*")) < 4:
            assert process.poll() is None
            time.sleep(0.05)
        time.sleep(0.2)
        process.send_signal(getattr(signal, name))
        stderr = process.communicate(timeout=60)[1]
    assert name == "SIGKILL" or (process.returncode == 130 and b"4 of 6 results are saved" in stderr)
    document = json.loads(run_cli(*EVAL, "--yes", "--json").stdout)
    assert (document["cases"], document["resumed"], len(provider.requests)) == (6, 4, 5 + 2)


def test_bench_lists_runs_and_reopens(run_cli, harness):
    harness.write_router(FIRST_WORD_ROUTER + "VARIANTS = {'one': handle, 'two': handle}", build_billing_rows(2))
    document = json.loads(run_cli("bench", "router.py", "cases.csv", "--json").stdout)
    assert [(variant["variant"], variant["routing_accuracy"]) for variant in document["variants"]] == [
        ("one", 1),
        ("two", 1),
    ]
    listing = run_cli("bench", "--list").stdout
    assert all(name in listing for name in ("desk", "p9", "router.py", document["saved_as"]))
    assert run_cli("bench", "--saved", "--export", "answers.csv").returncode == 0
    assert len((harness.workspace.root / "answers.csv").read_text().splitlines()) == 5


@pytest.mark.parametrize("command", [EVAL, ("bench", "router.py", "cases.csv"), ("log",)])
def test_a_file_that_an_export_replaces_is_not_lost(run_cli, harness, workspace, command):
    harness.write_router(FIRST_WORD_ROUTER, build_billing_rows(2))
    existing_path = harness.write_file("mine.csv", "corrected by hand")
    result = run_cli(*command, "--export", "mine.csv")
    [copy] = (workspace.state_directory / "replaced").iterdir()
    assert copy.read_text() == "corrected by hand" != existing_path.read_text()
    assert copy.name in result.stderr


@pytest.mark.parametrize("arguments", [("eval", "cases.csv", "router.py"), ("bench", "cases.csv")])
def test_a_data_file_as_the_router_argument_is_rejected_with_usage(run_cli, harness, arguments):
    harness.write_router(FIRST_WORD_ROUTER, build_billing_rows(2))
    result = run_cli(*arguments)
    assert result.returncode == 2
    assert f"routelings {arguments[0]} ROUTER.py cases.csv" in result.stderr


def test_a_router_that_uses_no_built_in_model_waits_for_no_download(run_cli, harness, tmp_path):
    harness.write_router(FIRST_WORD_ROUTER)
    offline = {"HF_HUB_OFFLINE": "1", "ROUTELINGS_CACHE_DIR": str(tmp_path / "empty")}
    result = run_cli("run", "router.py", "-q", "billing", "--json", env=offline)
    assert (result.returncode, json.loads(result.stdout)["cases"][0]["answer"]) == (0, "an answer")


def test_sheet_selects_the_rows_that_eval_scores(run_cli, harness):
    harness.write_router(FIRST_WORD_ROUTER)
    header = ("text", "label")
    sheets = {
        "January": [header, *build_billing_rows(3)],
        "February": [header, ("billing one", "billing"), ("billing two", "technical")],
    }
    write_workbook(harness.workspace.root / "cases.xlsx", sheets)
    command = ("eval", "router.py", "cases.xlsx")
    for sheet, expected in {"January": (3, 1), "February": (2, 0.5)}.items():
        document = json.loads(run_cli(*command, "--sheet", sheet, "--json").stdout)
        assert (document["cases"], document["accuracy"]) == expected
    result = run_cli(*command)
    assert result.returncode == 2
    assert all(sheet in result.stderr for sheet in sheets)
