"""The references and the generated routers raise on a provider outage, and fall back only on invalid output."""

import ast
import runpy

import pytest
from pydantic_ai.exceptions import AgentRunError, ModelAPIError
from routelings.course.catalog import find_challenge
from routelings.lab.scaffold.source import generate_router_source
from routelings.models.current import override_models
from routelings.models.providers import remote
from routelings.models.settings import Settings

from tests.support.provider_mock import ProviderMock
from tests.support.provider_outages import OUTAGES, simulate_outage
from tests.support.references import load_reference, read_printed_routes

pytestmark = pytest.mark.slow

SPEC = "openai-chat:mock"
SHORT_TIMEOUT = 0.15
EXAMPLES = {"billing": ["I was charged twice"], "general": ["Hello"]}


@pytest.fixture(autouse=True)
def shorten_provider_waits(monkeypatch):
    monkeypatch.setattr(remote, "INITIAL_RETRY_DELAY_SECONDS", 0)
    monkeypatch.setenv("ROUTELINGS_MODEL_TIMEOUT", str(SHORT_TIMEOUT))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


def set_variables(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def load_generated_classify(tmp_path, standalone_model):
    source = generate_router_source("generated", EXAMPLES, standalone_model=standalone_model)
    ast.parse(source, feature_version=(3, 11))
    (tmp_path / "generated.py").write_text(source, encoding="utf-8")
    return runpy.run_path(str(tmp_path / "generated.py"))["classify"]


@pytest.mark.parametrize("outage", OUTAGES)
@pytest.mark.parametrize("challenge", [f"p{number}" for number in (*range(2, 10), 11, 12, 13, 14, 16, 17)])
async def test_reference_raises_and_prints_no_route(monkeypatch, capsys, challenge, outage):
    source = find_challenge(challenge).reference.replace('"timeout": 20', f'"timeout": {SHORT_TIMEOUT}')
    router = load_reference(challenge, source)
    with simulate_outage(outage, SPEC) as variables, override_models(Settings(model=SPEC, small_model=SPEC)):
        set_variables(monkeypatch, variables)
        with pytest.raises(ModelAPIError):
            await router.handle("Where is my parcel?")
    assert read_printed_routes(capsys) == []


@pytest.mark.parametrize("outage", OUTAGES)
@pytest.mark.parametrize(
    ("spec", "standalone"), [(SPEC, False), (SPEC, True), ("google:mock", False), ("google:mock", True)]
)
async def test_generated_router_raises(monkeypatch, tmp_path, spec, standalone, outage):
    classify = load_generated_classify(tmp_path, spec if standalone else None)
    classify.__globals__["TIMEOUT"] = SHORT_TIMEOUT
    with simulate_outage(outage, spec) as variables, override_models(Settings(model=spec)):
        set_variables(monkeypatch, variables)
        with pytest.raises(AgentRunError):
            await classify("Where is my parcel?")


@pytest.mark.parametrize("standalone", [False, True])
async def test_generated_router_falls_back_on_invalid_output(monkeypatch, tmp_path, standalone):
    monkeypatch.delenv("ROUTELINGS_MODEL_TIMEOUT")
    classify = load_generated_classify(tmp_path, SPEC if standalone else None)
    with (
        ProviderMock(lambda request: {"reasoning": "?", "route": "shipping"}) as mock,
        override_models(Settings(model=SPEC)),
    ):
        set_variables(monkeypatch, mock.build_environment(SPEC))
        decision = await classify("Where is my parcel?")
    assert (decision.route, decision.fallback) == ("general", True)
