import numpy as np
import pytest
from pydantic_ai import Embedder
from routelings.models.embedding import embedding_model

from tests.support.routers import run_router

pytestmark = pytest.mark.slow

SLOW_ENCODER_ROUTER = """
import time
from unittest.mock import patch

from pydantic_ai import Embedder
from routelings import embedding_model
from routelings.models import embedding

embed_text = embedding.embed_text


async def handle(query):
    with patch.object(embedding, "embed_text", lambda text: time.sleep(1.5) or embed_text(text)):
        return str(len((await Embedder(embedding_model).embed_query(query))[0]))
"""


async def test_similar_texts_get_similar_unit_vectors():
    result = await Embedder(embedding_model).embed_documents(["I want a refund", "Give my money back", "Rain in Oslo"])
    refund, money, rain = np.array(result.embeddings)
    assert np.linalg.norm(result.embeddings, axis=1) == pytest.approx(1, abs=1e-5)
    assert refund @ money > refund @ rain + 0.3
    assert (await Embedder(embedding_model).embed_query("I want a refund"))[0] == result[0]


async def test_usage_counts_only_the_tokens_that_are_read():
    embedder = Embedder(embedding_model)
    long_text = "word " * 600
    assert await embedder.count_tokens(long_text) > await embedder.max_input_tokens()
    assert (await embedder.embed_query(long_text)).usage.input_tokens == await embedder.max_input_tokens()


def test_slow_encoder_does_not_time_out_the_router(worker, workspace):
    path = workspace.root / "router.py"
    path.write_text(SLOW_ENCODER_ROUTER, encoding="utf-8")
    (record,) = run_router(worker, workspace, path, "Hello", timeout_seconds=1)
    assert (record.problem, record.answer) == (None, "384")
