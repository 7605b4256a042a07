"""Convert a BERT or MPNet checkpoint (float32 safetensors) to an int8 ONNX file, one tensor at a time, without torch.

The graph takes one unpadded sequence, `input_ids`, and returns its token vectors.
"""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper
from routelings.models.local.safetensors_header import read_tensor_index

_BLOCK_SIZE = 64  # weights, and activations at run time, have one scale per block, which isolates MPNet's outliers
_ZERO_POINT = 128
_ROWS_PER_READ = 1024
_MAX_BUCKET_DISTANCE = 128
_RUNTIME_DOMAIN = "com.microsoft"


@dataclass(frozen=True, kw_only=True)
class _Architecture:
    projections: tuple[str, str, str, str]
    """The tensor names of a layer's query, key, value and output projections."""
    attention_norm: str
    first_position: int


_ARCHITECTURES = {
    "bert": _Architecture(
        projections=("self.query", "self.key", "self.value", "output.dense"),
        attention_norm="output.LayerNorm",
        first_position=0,
    ),
    "mpnet": _Architecture(
        projections=("attn.q", "attn.k", "attn.v", "attn.o"), attention_norm="LayerNorm", first_position=2
    ),
}


def convert_to_onnx(sources: Mapping[str, Path], target: Path, on_progress: Callable[[int, int], None]) -> None:
    config = json.loads(sources["config.json"].read_bytes())
    total_bytes = sources["model.safetensors"].stat().st_size
    with sources["model.safetensors"].open("rb") as weights, target.open("wb") as output:
        writer = _GraphWriter(config, weights, output, lambda done_bytes: on_progress(done_bytes, total_bytes))
        writer.write_model()
    on_progress(total_bytes, total_bytes)


class _GraphWriter:
    """Append each initializer to `output` as its own message. Protobuf merges concatenated messages on parsing."""

    def __init__(
        self, config: Mapping[str, Any], weights: BinaryIO, output: BinaryIO, on_read: Callable[[int], None]
    ) -> None:
        self._config = config
        self._architecture = _ARCHITECTURES[config["model_type"]]
        self._weights = weights
        self._tensors = read_tensor_index(weights)
        self._output = output
        self._on_read = on_read
        self._read_bytes = 0
        self._constant_count = 0
        self._graph = GraphProto(name="encoder")

    def write_model(self) -> None:
        length = self._add_node("Squeeze", self._add_node("Shape", "input_ids", start=1))
        positions = self._add_node("Range", self._add_constant(0), length, self._add_constant(1))
        hidden = self._add_embeddings(positions)
        bias = self._add_position_bias(positions) if "encoder.relative_attention_bias.weight" in self._tensors else None
        for index in range(self._config["num_hidden_layers"]):
            prefix = f"encoder.layer.{index}"
            hidden = self._add_attention(hidden, f"{prefix}.attention", bias)
            intermediate = self._add_node("Gelu", self._add_linear(hidden, f"{prefix}.intermediate.dense"))
            hidden = self._add_node("Add", hidden, self._add_linear(intermediate, f"{prefix}.output.dense"))
            hidden = self._add_layer_norm(hidden, f"{prefix}.output.LayerNorm")
        self._graph.input.append(helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "length"]))
        output_shape: list[int | str] = [1, "length", self._config["hidden_size"]]
        self._graph.output.append(helper.make_tensor_value_info(hidden, TensorProto.FLOAT, output_shape))
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        self._output.write(helper.make_model(self._graph, opset_imports=opsets, ir_version=9).SerializeToString())

    def _add_embeddings(self, positions: str) -> str:
        values, scales = self._add_quantized("embeddings.word_embeddings.weight", self._config["hidden_size"])
        words = self._add_node("Cast", self._add_node("Gather", values, "input_ids"), to=TensorProto.FLOAT)
        words = self._add_node("Sub", words, self._add_constant(np.float32(_ZERO_POINT)))
        words = self._add_node("Mul", words, self._add_node("Gather", scales, "input_ids"))
        table = self._read_tensor("embeddings.position_embeddings.weight")[self._architecture.first_position :]
        if "embeddings.token_type_embeddings.weight" in self._tensors:
            table = table + self._read_tensor("embeddings.token_type_embeddings.weight")[0]
        embeddings = self._add_node("Add", words, self._add_node("Gather", self._add_constant(table), positions))
        return self._add_layer_norm(embeddings, "embeddings.LayerNorm")

    def _add_position_bias(self, positions: str) -> str:
        """Add MPNet's attention bias, which depends on the bucket of (key position - query position)."""
        bias_by_bucket = self._read_tensor("encoder.relative_attention_bias.weight")
        max_offset = self._config["max_position_embeddings"]
        buckets = [_get_bucket(offset, len(bias_by_bucket)) for offset in range(-max_offset, max_offset + 1)]
        offsets = self._add_node("Sub", positions, self._add_node("Unsqueeze", positions, self._add_constant([1])))
        indexes = self._add_node("Add", offsets, self._add_constant(max_offset))
        return self._add_node("Gather", self._add_constant(bias_by_bucket[buckets].T), indexes, axis=1)

    def _add_attention(self, hidden: str, prefix: str, bias: str | None) -> str:
        head_count = self._config["num_attention_heads"]
        head_shape = self._add_constant([0, 0, head_count, -1])
        *input_names, output_name = (f"{prefix}.{name}" for name in self._architecture.projections)
        query, key, value = (
            self._add_node(
                "Transpose", self._add_node("Reshape", self._add_linear(hidden, name), head_shape), perm=axes
            )
            for name, axes in zip(input_names, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True)
        )
        scale = self._add_constant(np.float32(math.sqrt(head_count / self._config["hidden_size"])))
        scores = self._add_node("Mul", self._add_node("MatMul", query, key), scale)
        probabilities = self._add_node("Softmax", self._add_node("Add", scores, bias) if bias else scores)
        context = self._add_node("Transpose", self._add_node("MatMul", probabilities, value), perm=[0, 2, 1, 3])
        context = self._add_node("Reshape", context, self._add_constant([0, 0, -1]))
        residual = self._add_node("Add", hidden, self._add_linear(context, output_name))
        return self._add_layer_norm(residual, f"{prefix}.{self._architecture.attention_norm}")

    def _add_linear(self, hidden: str, name: str) -> str:
        output_size, input_size = self._tensors[f"{name}.weight"].shape
        product = self._add_node(
            "MatMulNBits",
            hidden,
            *self._add_quantized(f"{name}.weight", _BLOCK_SIZE, shape=(output_size, -1, _BLOCK_SIZE)),
            domain=_RUNTIME_DOMAIN,
            K=input_size,
            N=output_size,
            bits=8,
            block_size=_BLOCK_SIZE,
            accuracy_level=4,  # int8 arithmetic
        )
        return self._add_node("Add", product, self._add_constant(self._read_tensor(f"{name}.bias")))

    def _add_layer_norm(self, hidden: str, name: str) -> str:
        parameters = (self._add_constant(self._read_tensor(f"{name}.{part}")) for part in ("weight", "bias"))
        return self._add_node("LayerNormalization", hidden, *parameters, epsilon=self._config["layer_norm_eps"])

    def _add_quantized(self, name: str, block_size: int, shape: tuple[int, ...] | None = None) -> tuple[str, str]:
        """Add the matrix `name` as uint8 values of `shape`, and one float scale for each `block_size` values."""
        row_count, column_count = self._tensors[name].shape
        values = np.empty((row_count, column_count // block_size, block_size), dtype=np.uint8)
        scales = np.empty(values.shape[:2], dtype=np.float32)
        self._weights.seek(self._tensors[name].offset)
        for first_row in range(0, row_count, _ROWS_PER_READ):
            rows = slice(first_row, first_row + _ROWS_PER_READ)
            blocks = self._read_floats(values[rows].shape)
            scales[rows] = np.maximum(np.abs(blocks).max(axis=-1), 1e-12) / (_ZERO_POINT - 1)
            values[rows] = np.rint(blocks / scales[rows, :, None]) + _ZERO_POINT
        return self._add_constant(values.reshape(shape or (row_count, column_count))), self._add_constant(scales)

    def _add_node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def _add_constant(self, value: Any) -> str:
        self._constant_count += 1
        name = f"constant_{self._constant_count}"
        fragment = ModelProto()
        fragment.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        self._output.write(fragment.SerializeToString())
        return name

    def _read_tensor(self, name: str) -> NDArray[np.float32]:
        self._weights.seek(self._tensors[name].offset)
        return self._read_floats(self._tensors[name].shape)

    def _read_floats(self, shape: tuple[int, ...]) -> NDArray[np.float32]:
        data = self._weights.read(4 * math.prod(shape))
        self._read_bytes += len(data)
        self._on_read(self._read_bytes)
        return np.frombuffer(data, np.float32).reshape(shape)


def _get_bucket(offset: int, bucket_count: int) -> int:
    """Each direction has half of the buckets: one per distance for near tokens, then logarithmic ranges."""
    direction_count = bucket_count // 2
    exact_count = direction_count // 2
    bucket = abs(offset)
    if bucket >= exact_count:
        fraction = math.log2(bucket / exact_count) / math.log2(_MAX_BUCKET_DISTANCE / exact_count)
        bucket = min(exact_count + int(fraction * exact_count), direction_count - 1)
    return bucket + (direction_count if offset > 0 else 0)
