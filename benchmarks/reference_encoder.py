"""A float64 numpy forward pass of BERT and MPNet, which shares no code with the ONNX conversion that it checks."""

import json
import math
from pathlib import Path

import numpy as np


def load_weights(path: Path) -> dict[str, np.ndarray]:
    data = np.memmap(path, mode="r")
    header_size = int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8 : 8 + header_size].tobytes())
    return {
        name: data[8 + header_size :][slice(*entry["data_offsets"])].view("<f4").reshape(entry["shape"])
        for name, entry in header.items()
        if entry.get("dtype") == "F32"
    }


def compute_reference_vector(config: dict, weights: dict[str, np.ndarray], token_ids: list[int]) -> np.ndarray:
    def apply_linear(values: np.ndarray, name: str) -> np.ndarray:
        return values @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def apply_layer_norm(values: np.ndarray, name: str) -> np.ndarray:
        deviation = np.sqrt(values.var(axis=1, keepdims=True) + config["layer_norm_eps"])
        standardized = (values - values.mean(axis=1, keepdims=True)) / deviation
        return standardized * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    length = len(token_ids)
    positions = np.arange(length)
    hidden = weights["embeddings.word_embeddings.weight"][token_ids].astype(np.float64)
    if config["model_type"] == "mpnet":
        names = "attn.q", "attn.k", "attn.v", "attn.o", "LayerNorm"
        hidden += weights["embeddings.position_embeddings.weight"][positions + 2]
        distances = positions[:, None] - positions
        bucket_starts = [*range(8), 8, 12, 16, 23, 32, 46, 64, 91]
        buckets = np.searchsorted(bucket_starts, abs(distances), side="right") - 1 + 16 * (distances < 0)
        bias = weights["encoder.relative_attention_bias.weight"][buckets].transpose(2, 0, 1)
    else:
        names = "self.query", "self.key", "self.value", "output.dense", "output.LayerNorm"
        hidden += weights["embeddings.position_embeddings.weight"][positions]
        hidden += weights["embeddings.token_type_embeddings.weight"][0]
        bias = 0
    hidden = apply_layer_norm(hidden, "embeddings.LayerNorm")
    for index in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{index}"
        *input_names, output_name, norm_name = (f"{layer}.attention.{name}" for name in names)
        query, key, value = (
            apply_linear(hidden, name).reshape(length, config["num_attention_heads"], -1) for name in input_names
        )
        scores = np.einsum("qhd,khd->hqk", query, key) / math.sqrt(query.shape[-1]) + bias
        odds = np.exp(scores - scores.max(axis=2, keepdims=True))
        context = np.einsum("hqk,khd->qhd", odds / odds.sum(axis=2, keepdims=True), value).reshape(length, -1)
        hidden = apply_layer_norm(hidden + apply_linear(context, output_name), norm_name)
        intermediate = apply_linear(hidden, f"{layer}.intermediate.dense")
        intermediate *= (1 + np.vectorize(math.erf)(intermediate / math.sqrt(2))) / 2
        output = apply_linear(intermediate, f"{layer}.output.dense")
        hidden = apply_layer_norm(hidden + output, f"{layer}.output.LayerNorm")
    return hidden.mean(axis=0) / np.linalg.norm(hidden.mean(axis=0))
