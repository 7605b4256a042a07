"""Compare each converted encoder with a float forward pass of its checkpoint. Downloads 1.8 GB at most."""

import json
import tempfile
from pathlib import Path

from routelings.classifier.encoder import SentenceEncoder
from routelings.models.local.catalog import ENCODERS
from routelings.models.local.download import download_model
from routelings.models.local.store import ensure_encoder_files
from tokenizers import Tokenizer

from benchmarks.reference_encoder import compute_reference_vector, load_weights

TEXTS = (
    "refund",
    "The export stops at 99% with error E-4012.",
    "¿Hay un hotel barato cerca de la estación?",
    "明天东京会下雨吗？",
    " ".join(f"Invoice {number} lists a seat that we cancelled in March." for number in range(10)),
)


def main() -> None:
    for name, model in ENCODERS.items():
        if not model.converted_bytes:
            continue
        encoder = SentenceEncoder(*ensure_encoder_files(name))
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
            config_path, tokenizer_path, weights_path = download_model(model, Path(directory), lambda *_: None)
            config = json.loads(config_path.read_bytes())
            weights = load_weights(weights_path)
            tokenizer = Tokenizer.from_file(tokenizer_path).compile()
            similarities = [
                encoder.encode_text(text)
                @ compute_reference_vector(config, weights, tokenizer.encode(text, padding=None, truncation=None).ids)
                for text in TEXTS
            ]
        print(f"{model.name}: lowest cosine similarity to the float model, {len(TEXTS)} texts: {min(similarities):.4f}")


if __name__ == "__main__":
    main()
