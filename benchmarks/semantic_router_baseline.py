"""Run semantic-router on the matcher's encoder, in a separate environment: its dependencies conflict with ours.

Reads {"encoder", "tokenizer", "examples", "queries"} as JSON on stdin and writes {"labels", "seconds"}.
"""

import json
import os
import sys
import time


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import numpy as np
    import onnxruntime
    from semantic_router import IndexedRouter, Route
    from semantic_router.encoders import DenseEncoder
    from tokenizers import Tokenizer

    job = json.load(sys.stdin)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(job["encoder"], options, providers=["CPUExecutionProvider"])
    tokenizer = Tokenizer.from_file(job["tokenizer"])
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)

    def embed_text(text: str) -> list[float]:
        ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = session.run(None, inputs)[0][0].sum(axis=0)
        return (vector / np.linalg.norm(vector)).tolist()

    class MiniLmEncoder(DenseEncoder):
        def __call__(self, docs: list[str]) -> list[list[float]]:
            return [embed_text(text) for text in docs]

        async def acall(self, docs: list[str]) -> list[list[float]]:
            return self(docs)

    routes = [Route(name=label, utterances=texts) for label, texts in job["examples"].items()]
    router = IndexedRouter(encoder=MiniLmEncoder(name="all-MiniLM-L6-v2"), routes=routes)
    started = time.perf_counter()
    labels = [router(query).name for query in job["queries"]]
    json.dump({"labels": labels, "seconds": time.perf_counter() - started}, sys.stdout)


if __name__ == "__main__":
    main()
