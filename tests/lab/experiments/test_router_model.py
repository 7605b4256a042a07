"""Which model a standalone router runs on."""

import json

import pytest
from routelings.core.errors import SetupError
from routelings.models.settings import Settings
from routelings.views.eval import render_eval_report

from tests.support.lab import CLASSIFIER_ROUTER, build_billing_rows, render_to_text

STANDALONE_ROUTER = CLASSIFIER_ROUTER.replace(
    "from routelings import model", 'import os\nROUTER_MODEL = os.environ.get("ROUTER_MODEL", "openai-chat:default")'
).replace("Agent(model,", "Agent(ROUTER_MODEL, defer_model_check=True,")


@pytest.fixture
def configure_env(harness, provider):
    """Write the standalone router, and a .env that has the provider's key and selects no model."""
    harness.write_router(STANDALONE_ROUTER, build_billing_rows(2))
    credentials = {
        name: value for name, value in provider.build_environment().items() if not name.startswith("ROUTELINGS_")
    }
    harness.write_env(credentials)
    return lambda **variables: harness.write_env(credentials | variables)


def get_requested_models(provider):
    return {request.body["model"] for request in provider.requests}


@pytest.mark.parametrize("workspace_model", ["builtin", "openai-chat:other", "anthropic:has-no-key"])
def test_eval_scores_the_model_that_the_variable_names(harness, provider, configure_env, workspace_model):
    configure_env(ROUTER_MODEL="openai-chat:deployed", ROUTELINGS_MODEL=workspace_model)
    report = harness.run_eval(min_accuracy=0.9)
    assert get_requested_models(provider) == {"deployed"}
    assert "openai-chat:deployed" in render_to_text(render_eval_report(report))


def test_bench_estimates_and_uses_the_model_that_the_variable_names(harness, provider, configure_env):
    configure_env(ROUTER_MODEL="openai-chat:deployed")
    assert harness.plan_bench().estimates[0].models == ("openai-chat:deployed",)
    assert harness.run_bench().run.settings.model == "openai-chat:deployed"
    assert get_requested_models(provider) == {"deployed"}


def test_an_invalid_model_in_the_shell_stops_a_gate(run_cli, configure_env):
    result = run_cli("eval", "router.py", "cases.csv", "--min-accuracy", "0", env={"ROUTER_MODEL": "x"})
    assert result.returncode == 2
    assert "'x' (ROUTER_MODEL) is not a model" in result.stderr


def test_the_model_flag_overrides_the_variable(harness, provider, configure_env):
    configure_env(ROUTER_MODEL="openai-chat:deployed")
    report = harness.run_eval(harness.create_context(settings=Settings(), has_model_flag=True), min_accuracy=0.9)
    assert (report.scores.results[0].outcome.models, provider.requests) == (("matcher",), [])
    assert "for builtin, not for router.py's ROUTER_MODEL, openai-chat:deployed" in report.plan.notes[-1]


def test_without_the_variable_the_matcher_is_free_but_passes_no_gate(harness, provider, configure_env):
    report = harness.run_eval()
    assert report.plan.estimates == []
    assert "for builtin, not for router.py's ROUTER_MODEL, openai-chat:default" in report.plan.notes[-1]
    with pytest.raises(SetupError, match="--model openai-chat:default"):
        harness.run_eval(min_accuracy=0.9)
    assert provider.requests == []


def test_a_gate_accepts_a_provider_in_routelings_model(harness, provider, configure_env):
    configure_env(ROUTELINGS_MODEL="openai-chat:other")
    assert harness.run_eval(min_accuracy=0.9).has_passed
    assert get_requested_models(provider) == {"other"}


def test_the_variable_does_not_affect_other_routers(harness, provider, configure_env):
    configure_env(ROUTER_MODEL="openai-chat:deployed", ROUTELINGS_MODEL="openai-chat:other")
    harness.write_router(CLASSIFIER_ROUTER)
    assert harness.run_eval().plan.settings.model == "openai-chat:other"
    assert get_requested_models(provider) == {"other"}


def test_run_and_play_use_the_variable(run_cli, provider, configure_env):
    variables = {"ROUTER_MODEL": "openai-chat:deployed"}
    result = run_cli("run", "router.py", "-q", "a refund", "--json", env=variables)
    assert json.loads(result.stdout)["model"] == "openai-chat:deployed"
    assert run_cli("play", "router.py", stdin="a refund\n", env=variables).returncode == 0
    assert (get_requested_models(provider), len(provider.requests)) == ({"deployed"}, 4)
