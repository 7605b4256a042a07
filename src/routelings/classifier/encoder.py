"""Encode text as unit vectors with a sentence encoder on onnxruntime."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

DIMENSIONS = 384
MAX_TOKENS = 256
MAX_CHARACTERS = 16 * MAX_TOKENS


class SentenceEncoder:
    """A thread-safe encoder whose vector for a text does not depend on the other texts that it encodes."""

    def __init__(self, model_path: Path, tokenizer_path: Path) -> None:
        """Load the ONNX model at `model_path` and the `tokenizer.json` at `tokenizer_path`."""
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import; without it the library reports usage
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # no thread pool, whose idle threads would spin on other programs' cores
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(str(model_path), options, providers=["CPUExecutionProvider"])
        self._input_names = [model_input.name for model_input in self._session.get_inputs()]
        self.dimensions: int = self._session.get_outputs()[0].shape[-1]
        self._tokenizer = Tokenizer.from_file(tokenizer_path).compile()

    def encode_text(self, text: str) -> Vectors:
        """Return the mean-pooled unit vector of the first `MAX_TOKENS` tokens of `text`."""
        *token_ids, separator_id = self._tokenize_text(text)
        input_ids = np.array([[*token_ids[: MAX_TOKENS - 1], separator_id]], dtype=np.int64)
        inputs = {
            "input_ids": input_ids,
            "attention_mask": np.ones_like(input_ids),
            "token_type_ids": np.zeros_like(input_ids),
        }
        vector: Vectors = self._session.run(None, {name: inputs[name] for name in self._input_names})[0][0].sum(axis=0)
        vector /= np.linalg.norm(vector)
        return vector

    def encode_texts(self, texts: Sequence[str]) -> Vectors:
        """Return one row for each text, identical to its `encode_text` vector.

        The texts are not batched: the quantized model derives its activation scales from the whole input tensor, so
        a batch changes each of its vectors. On one thread, batching saves little time.
        """
        vectors = np.empty((len(texts), self.dimensions), dtype=np.float32)
        for index, text in enumerate(texts):
            vectors[index] = self.encode_text(text)
        return vectors

    def count_tokens(self, text: str) -> int:
        """Count the tokens in the first `MAX_CHARACTERS` characters of `text`, special tokens included."""
        return len(self._tokenize_text(text))

    def fits_context(self, text: str) -> bool:
        """Return whether `encode_text` reads all of `text`."""
        return len(text) <= MAX_CHARACTERS and self.count_tokens(text) <= MAX_TOKENS

    def find_token_id(self, token: str) -> int | None:
        """Return the id of `token`, or None if it is not in the vocabulary."""
        return self._tokenizer.token_to_id(token)

    def _tokenize_text(self, text: str) -> list[int]:
        valid_text = text[:MAX_CHARACTERS].encode(errors="replace").decode()  # the tokenizer rejects lone surrogates
        return self._tokenizer.encode(valid_text, padding=None, truncation=None).ids
