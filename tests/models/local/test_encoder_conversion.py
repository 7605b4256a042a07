import json

import numpy as np
import pytest
from routelings.classifier.encoder import SentenceEncoder
from routelings.models.local import store
from routelings.models.local.catalog import ENCODERS, LARGE_ENCODER, MULTILINGUAL_ENCODER
from tokenizers import Tokenizer

from benchmarks.reference_encoder import compute_reference_vector

pytestmark = pytest.mark.slow

WIDTH = 64
ATTENTION_NAMES = {
    "bert": ("self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"),
    "mpnet": ("attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"),
}


def build_random_weights(model_type):
    shapes = {
        "embeddings.word_embeddings.weight": (30522, WIDTH),
        "embeddings.position_embeddings.weight": (514, WIDTH),
    }
    if model_type == "bert":
        shapes["embeddings.token_type_embeddings.weight"] = (2, WIDTH)
    else:
        shapes["encoder.relative_attention_bias.weight"] = (32, 4)
    modules = {"embeddings.LayerNorm": (WIDTH,)}
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        *projections, norm = (f"{layer}.attention.{name}" for name in ATTENTION_NAMES[model_type])
        modules |= dict.fromkeys(projections, (WIDTH, WIDTH))
        modules |= dict.fromkeys((norm, f"{layer}.output.LayerNorm"), (WIDTH,))
        modules |= {f"{layer}.intermediate.dense": (2 * WIDTH, WIDTH), f"{layer}.output.dense": (WIDTH, 2 * WIDTH)}
    generator = np.random.default_rng(1)
    weights = {name: generator.normal(scale=2, size=shape) for name, shape in shapes.items()}
    for name, shape in modules.items():
        weights[f"{name}.weight"] = generator.normal(loc=len(shape) == 1, scale=0.15, size=shape)
        weights[f"{name}.bias"] = generator.normal(scale=0.05, size=shape[0])
    return {name: values.astype("<f4") for name, values in weights.items()}


def serialize_safetensors(weights):
    header = {}
    data = b""
    for name, values in weights.items():
        header[name] = {"dtype": "F32", "shape": values.shape, "data_offsets": [len(data), len(data) + values.nbytes]}
        data += values.tobytes()
    encoded = json.dumps(header).encode()
    return len(encoded).to_bytes(8, "little") + encoded + data


@pytest.fixture(scope="module")
def tokenizer_path():
    return store.ensure_encoder_files()[1]


@pytest.mark.parametrize(("name", "model_type"), [(MULTILINGUAL_ENCODER, "bert"), (LARGE_ENCODER, "mpnet")])
def test_converted_encoder_matches_the_float_model(name, model_type, tokenizer_path, empty_cache, monkeypatch):
    config = {
        "model_type": model_type,
        "hidden_size": WIDTH,
        "num_attention_heads": 4,
        "num_hidden_layers": 2,
        "max_position_embeddings": 514,
        "layer_norm_eps": 1e-5,
    }
    weights = build_random_weights(model_type)
    contents = json.dumps(config).encode(), tokenizer_path.read_bytes(), serialize_safetensors(weights)

    def download_model(model, directory, on_progress):
        for file, content in zip(model.files, contents, strict=True):
            (directory / file).write_bytes(content)
        return [directory / file for file in model.files]

    monkeypatch.setattr("routelings.models.local.download.download_model", download_model)
    encoder = SentenceEncoder(*store.ensure_encoder_files(name))

    assert encoder.dimensions == WIDTH
    tokenizer = Tokenizer.from_file(tokenizer_path).compile()
    for text in ("", "I was charged twice for one seat", " ".join(map(str, range(200)))):
        expected = compute_reference_vector(config, weights, tokenizer.encode(text, padding=None, truncation=None).ids)
        assert encoder.encode_text(text) @ expected > 0.9995
    assert store.is_encoder_ready(name)
    assert not list(empty_cache.rglob("*.safetensors"))


def test_multilingual_encoder_maps_translations_to_similar_vectors():
    encoder = SentenceEncoder(*store.ensure_encoder_files(MULTILINGUAL_ENCODER))
    english, *translations, unrelated = encoder.encode_texts(
        ["I forgot my password", "Ich habe mein Passwort vergessen", "我忘记了密码", "Morgen regnet es in Köln"]
    )
    assert encoder.dimensions == ENCODERS[MULTILINGUAL_ENCODER].dimensions
    assert min(translations @ english) > 0.85
    assert unrelated @ english < 0.2
