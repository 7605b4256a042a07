"""Locate the tensors in a safetensors file. The safetensors package cannot load bfloat16 into numpy."""

import json
from typing import BinaryIO, NamedTuple


class TensorLocation(NamedTuple):
    shape: tuple[int, ...]
    offset: int
    """In bytes, from the start of the file."""


def read_tensor_index(weights: BinaryIO) -> dict[str, TensorLocation]:
    header = json.loads(weights.read(int.from_bytes(weights.read(8), "little")))
    header.pop("__metadata__", None)
    data_start = weights.tell()
    return {
        name: TensorLocation(tuple(tensor["shape"]), data_start + tensor["data_offsets"][0])
        for name, tensor in header.items()
    }
