"""Convert a SmolLM2 checkpoint (bfloat16 safetensors) to a Q8_0 GGUF file, one tensor at a time, without torch."""

import json
import math
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

import gguf
import numpy as np
from numpy.typing import NDArray
from routelings.models.local.safetensors_header import read_tensor_index

_Q8 = gguf.GGMLQuantizationType.Q8_0
_F32 = gguf.GGMLQuantizationType.F32
_ROWS_PER_BLOCK = 1024


def convert_to_gguf(
    sources: Mapping[str, Path], target: Path, name: str, on_progress: Callable[[int, int], None]
) -> None:
    config, tokenizer, tokenizer_config = (
        json.loads(sources[f"{file}.json"].read_bytes()) for file in ("config", "tokenizer", "tokenizer_config")
    )
    name_map = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_counts = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    with sources["model.safetensors"].open("rb") as weights, closing(gguf.GGUFWriter(target, "llama")) as writer:
        tensors = read_tensor_index(weights)

        writer.add_name(name)
        _add_architecture(writer, config)
        _add_tokenizer(writer, config, tokenizer, tokenizer_config["chat_template"])
        total_bytes = 0
        for source_name, tensor in tensors.items():
            quantization_type = _get_quantization_type(tensor.shape)
            size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, quantization_type))
            gguf_name = name_map.get_name(source_name, try_suffixes=(".weight",)) or source_name
            writer.add_tensor_info(gguf_name, tensor.shape, np.dtype(np.float32), size, quantization_type)
            total_bytes += size
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()

        written_bytes = 0
        for source_name, tensor in tensors.items():
            weights.seek(tensor.offset)
            data = _read_quantized_tensor(weights, tensor.shape)
            if head_count := head_counts.get(source_name.split(".")[-2]):
                data = _interleave_rows(data, head_count)
            writer.write_tensor_data(data)
            written_bytes += data.nbytes
            on_progress(written_bytes, total_bytes)


def _get_quantization_type(shape: tuple[int, ...]) -> gguf.GGMLQuantizationType:
    return _Q8 if len(shape) == 2 else _F32


def _read_quantized_tensor(weights: BinaryIO, shape: tuple[int, ...]) -> NDArray[Any]:
    row_count = math.prod(shape[:-1])
    width = shape[-1]
    blocks = []
    for first_row in range(0, row_count, _ROWS_PER_BLOCK):
        bfloat16_values = np.frombuffer(weights.read(min(_ROWS_PER_BLOCK, row_count - first_row) * width * 2), "<u2")
        floats = (bfloat16_values.astype(np.uint32) << 16).view(np.float32)  # a bfloat16 is the top half of a float32
        blocks.append(gguf.quantize(floats.reshape(-1, width), _get_quantization_type(shape)))
    return np.concatenate(blocks)


def _interleave_rows(rows: NDArray[Any], head_count: int) -> NDArray[Any]:
    """Reorder rows for RoPE: llama.cpp pairs adjacent dimensions of a head, transformers pairs its two halves."""
    order = np.arange(len(rows)).reshape(head_count, 2, -1).transpose(0, 2, 1).ravel()
    return rows[order]


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_vocab_size(config["vocab_size"])


def _add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any], template: str) -> None:
    vocabulary: dict[str, int] = tokenizer["model"]["vocab"]
    special_tokens = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special_tokens else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)
