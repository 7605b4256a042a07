from typing import Literal

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent
from routelings.core.errors import SetupError
from routelings.models.local import store
from routelings.models.local.catalog import LARGE_ENCODER, MULTILINGUAL_ENCODER
from routelings.models.matcher import encoder, encoder_selection
from routelings.models.matcher.encoder_selection import UnsupportedLanguageError
from routelings.models.registry import build_model

pytestmark = pytest.mark.slow

PROMPT = """
shipping: parcels, delivery dates, tracking
payment: card charges, invoices, refunds
other: anything else
"""
SPANISH_QUERY = "¿Cuándo llega mi paquete?"


class Triage(BaseModel):
    category: Literal["shipping", "payment", "other"]
    reasoning: str
    confidence: float


async def classify_query(query, prompt=PROMPT, spec="builtin", output_type=Triage):
    return (await Agent(build_model(spec), output_type=output_type, instructions=prompt).run(query)).output


@pytest.fixture
def download_attempts(monkeypatch):
    """Make every encoder but the default one missing, and record the failed attempts to download them."""
    attempts = []
    load_encoder = encoder._load_encoder

    def load_default_encoder(name):
        if name in (MULTILINGUAL_ENCODER, LARGE_ENCODER):
            attempts.append(name)
            raise SetupError("No connection.", "Check your network.")
        return load_encoder(name)

    monkeypatch.setattr(encoder, "_load_encoder", load_default_encoder)
    monkeypatch.setattr(store, "is_encoder_ready", lambda name: False)
    monkeypatch.setattr(encoder_selection, "_last_failure", None)
    return attempts


async def test_english_prompt_routes_queries_in_any_language():
    expected = {
        "When does my parcel arrive?": "shipping",
        SPANISH_QUERY: "shipping",
        "Bitte schicken Sie mir die Rechnung": "payment",
        "我的包裹什么时候到？": "shipping",
        "Кто выиграл вчерашний футбольный матч?": "other",
        "Please send me the invoice": "payment",
    }
    assert {query: (await classify_query(query)).category for query in expected} == expected


async def test_german_prompt_routes_english_queries():
    class Team(BaseModel):
        category: Literal["alpha", "beta", "other"]
        reasoning: str

    prompt = "alpha: Rechnungen und Fragen zur Zahlung\nbeta: Pakete, die nicht angekommen sind\nother: der Rest"
    outputs = [
        await classify_query(query, prompt, output_type=Team)
        for query in ("My package never arrived", "I have a question about my bill")
    ]
    assert [output.category for output in outputs] == ["beta", "alpha"], outputs


async def test_english_text_needs_no_other_encoder(download_attempts):
    for query in ("wheres my parcle", "Parcel for José Muñoz", "E-4012", "📦", "hi"):
        await classify_query(query)
    assert download_attempts == []


async def test_failed_download_abstains_with_its_cause_and_is_not_repeated(download_attempts):
    for _ in range(2):
        output = await classify_query(SPANISH_QUERY)
        assert (output.category, output.confidence) == ("other", 0)
        assert "not English" in output.reasoning
        assert "No connection." in output.reasoning
    assert download_attempts == [MULTILINGUAL_ENCODER]


async def test_output_that_cannot_state_an_abstention_raises(download_attempts):
    with pytest.raises(UnsupportedLanguageError):
        await classify_query(SPANISH_QUERY, output_type=Literal["shipping", "payment"])


async def test_preview_states_the_size_and_downloads_nothing(download_attempts):
    with store.defer_downloads():
        output = await classify_query(SPANISH_QUERY)
    assert output.confidence == 0
    assert "480 MB" in output.reasoning
    assert download_attempts == []


async def test_large_tier_uses_the_large_encoder(download_attempts):
    with pytest.raises(SetupError, match="No connection"):
        await classify_query("When does my parcel arrive?", spec="builtin:large")
    assert download_attempts == [LARGE_ENCODER]
