import numpy as np
import pytest
from routelings.lab.training import embedding_cache
from routelings.lab.training.embedding_cache import embed_texts, get_cache_path


@pytest.fixture
def encoded_texts(monkeypatch, tmp_path):
    texts = []

    class RecordingEncoder:
        def encode_text(self, text):
            texts.append(text)
            return np.full(384, len(text), dtype=np.float32)

    monkeypatch.setattr(embedding_cache, "load_encoder", lambda name: RecordingEncoder())
    monkeypatch.setattr(embedding_cache, "get_cache_directory", lambda: tmp_path)
    return texts


def test_each_text_is_encoded_once_and_never_stored(encoded_texts):
    progress = []
    embed_texts(["confidential", "b", "b"])
    vectors = embed_texts(["new", "confidential"], on_progress=lambda *counts: progress.append(counts))
    assert encoded_texts == ["confidential", "b", "new"]
    assert vectors[:, 0].tolist() == [3, 12]
    assert progress == [(2, 2)]
    assert b"confidential" not in get_cache_path("english").read_bytes()


def test_damaged_cache_is_quarantined_and_rebuilt(encoded_texts):
    path = get_cache_path("english")
    path.parent.mkdir()
    path.write_bytes(b"not a database" * 100)
    assert embed_texts(["ab"])[0, 0] == embed_texts(["ab"])[0, 0] == 2
    assert encoded_texts == ["ab"]
    assert len(list(path.parent.glob("*.damaged-*"))) == 1


def test_unwritable_cache_is_skipped(encoded_texts):
    get_cache_path("english").parent.write_text("a file in place of the directory")
    assert embed_texts(["ab"])[0, 0] == 2


def test_oldest_vectors_are_evicted(encoded_texts, monkeypatch):
    monkeypatch.setattr(embedding_cache, "MAX_CACHED_VECTORS", 2)
    embed_texts(["a", "b", "c"])
    embed_texts(["a", "b", "c"])
    assert encoded_texts == ["a", "b", "c", "a"]
