import json
from datetime import UTC, datetime, timedelta

import pytest
from routelings.datasets.cases import read_cases
from routelings.lab.decision_log.decision import Decision
from routelings.lab.decision_log.store import append_decisions, read_log

from tests.support.lab import CLASSIFIER_ROUTER
from tests.support.provider_mock import FaultResponse

ROUTER = """
async def handle(query):
    print("[route] billing  about money" if "refund" in query else "[route] general (fallback)  no idea")
    return "ok"
"""


def parse_queries(result):
    return [decision["query"] for decision in json.loads(result.stdout)["decisions"]]


def test_a_run_is_logged_and_can_be_filtered_and_exported(run_cli, workspace):
    assert "No decisions yet" in run_cli("log").stdout
    (workspace.root / "mine.py").write_text(ROUTER)
    assert run_cli("run", "mine.py", "-q", "=refund", "-q", "[/bold]\x1b[31m").returncode == 0

    output = run_cli("log", "mine.py", "--since", "1h").stdout
    assert "general (fallback)" in output
    assert "[/bold]" in output
    assert "\x1b" not in output
    assert parse_queries(run_cli("log", "--route", "Billing", "--json")) == ["=refund"]
    assert len(parse_queries(run_cli("log", "mine", "--json"))) == 2
    assert parse_queries(run_cli("log", "p2", "--json")) == []
    assert "Wrote 1 decision" in run_cli("log", "--search", "money", "--export", "out.csv").stdout
    assert "'=refund" in (workspace.root / "out.csv").read_text(encoding="utf-8")
    assert read_cases(workspace.root / "out.csv").cases[0].labels == ("billing",)


def test_the_screen_shows_the_newest_and_json_has_all(run_cli, workspace):
    times = [datetime.now(UTC) - timedelta(days=30 - n) for n in range(30)]
    append_decisions(
        workspace.root, [Decision(time=time, query=f"query {n}.", routes=("a",)) for n, time in enumerate(times)]
    )
    output = run_cli("log").stdout
    assert ("query 9." in output, "query 10." in output, "newest 20" in output) == (False, True, True)
    assert len(parse_queries(run_cli("log", "--json"))) == 30
    assert parse_queries(run_cli("log", "--since", "50h", "--json")) == ["query 28.", "query 29."]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--since", "lately"], "neither an age"), (["--below", "60"], "between 0 and 1"), (["--export", "a.py"], ".csv")],
)
def test_an_invalid_option_exits_2_and_names_the_cause(run_cli, arguments, message):
    result = run_cli("log", *arguments)
    assert result.returncode == 2
    assert message in result.stderr


def test_an_export_path_may_start_with_a_tilde(workspace, run_cli, tmp_path):
    """No shell expands the one in `--export=~/x`."""
    assert (
        run_cli("log", "--export=~/past.csv", env={"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}).returncode == 0
    )
    assert (tmp_path / "past.csv").is_file() and not (workspace.root / "~").exists()


ERROR_SUPPRESSING_ROUTER = (
    CLASSIFIER_ROUTER.replace("async def handle", "async def route_query")
    + """
async def handle(query):
    try:
        return await route_query(query)
    except Exception:
        print("[route] general")
        return "Try again later."
"""
)


@pytest.mark.parametrize("command", ["run", "play"])
def test_a_route_after_a_suppressed_provider_error_is_a_fallback_without_a_label(run_cli, harness, provider, command):
    harness.write_router(ERROR_SUPPRESSING_ROUTER)
    outage = FaultResponse(503, headers={"Retry-After": "0"})
    provider.responder = lambda request: outage if "outage" in json.dumps(request.body) else None
    arguments = ["-q", "an outage", "-q", "a refund"] if command == "run" else []
    run_cli(command, "router.py", *arguments, stdin="an outage\na refund\n")
    failed, routed = read_log(harness.workspace.root).decisions
    assert (failed.routes, failed.fallback, failed.confidence) == (("general",), True, None)
    assert "provider error" in failed.reasoning
    assert (routed.routes, routed.fallback) == (("billing",), False)

    assert run_cli("log", "--export", "log.csv").returncode == 0
    rows = read_cases(harness.workspace.root / "log.csv").rows
    assert [(row.text, row.labels) for row in rows] == [("an outage", ()), ("a refund", ("billing",))]


def test_a_specialist_outage_does_not_turn_the_route_into_a_fallback(run_cli, harness, provider):
    harness.write_router(CLASSIFIER_ROUTER)
    provider.script.append(None)  # the classifier's request succeeds
    provider.responder = lambda request: FaultResponse(503, headers={"Retry-After": "0"})
    assert run_cli("run", "router.py", "-q", "a refund").returncode == 2
    [decision] = read_log(harness.workspace.root).decisions
    assert (decision.routes, decision.fallback) == (("billing",), False)


def test_otel_sdk_disabled_does_not_change_the_logged_cost(run_cli, harness, provider):
    harness.write_env(provider.build_environment("openai-chat:gpt-4o-mini"))
    harness.write_router(CLASSIFIER_ROUTER)
    for value in ("false", "true"):
        assert run_cli("run", "router.py", "-q", "a refund", env={"OTEL_SDK_DISABLED": value}).returncode == 0
    enabled, disabled = read_log(harness.workspace.root).decisions
    assert disabled.cost == enabled.cost > 0
    assert disabled.model == enabled.model == "gpt-4o-mini"
