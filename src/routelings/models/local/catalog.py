"""The built-in models, each pinned to one revision of its Hugging Face repository."""

from dataclasses import dataclass

from routelings.models.specs import BUILTIN, BUILTIN_LARGE, BUILTIN_SMALL


@dataclass(frozen=True, kw_only=True)
class HubModel:
    repo_id: str
    revision: str
    files: tuple[str, ...]
    download_bytes: int = 0
    converted_bytes: int = 0

    @property
    def name(self) -> str:
        return self.repo_id.partition("/")[2]


@dataclass(frozen=True, kw_only=True)
class EncoderModel(HubModel):
    dimensions: int


ENGLISH_ENCODER = "english"
MULTILINGUAL_ENCODER = "multilingual"
LARGE_ENCODER = "large"

_ENCODER_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_CHAT_FILES = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")

ENCODERS = {
    ENGLISH_ENCODER: EncoderModel(
        repo_id="Xenova/all-MiniLM-L6-v2",
        revision="751bff37182d3f1213fa05d7196b954e230abad9",
        files=("onnx/model_quantized.onnx", "tokenizer.json"),
        download_bytes=23_684_031,
        dimensions=384,
    ),
    MULTILINGUAL_ENCODER: EncoderModel(
        repo_id="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        files=_ENCODER_FILES,
        download_bytes=479_723_763,
        converted_bytes=130_000_000,
        dimensions=384,
    ),
    LARGE_ENCODER: EncoderModel(
        repo_id="sentence-transformers/all-mpnet-base-v2",
        revision="e8c3b32edf5434bc2275fc9bab85f82640a19130",
        files=_ENCODER_FILES,
        download_bytes=438_438_464,
        converted_bytes=117_000_000,
        dimensions=768,
    ),
}
CHAT_MODELS = {
    BUILTIN: HubModel(
        repo_id="HuggingFaceTB/SmolLM2-360M-Instruct",
        revision="a10cc1512eabd3dde888204e902eca88bddb4951",
        files=_CHAT_FILES,
        download_bytes=725_784_078,
        converted_bytes=387_000_000,
    ),
    BUILTIN_SMALL: HubModel(
        repo_id="HuggingFaceTB/SmolLM2-135M-Instruct",
        revision="12fd25f77366fa6b3b4b768ec3050bf629380bac",
        files=_CHAT_FILES,
        download_bytes=271_169_733,
        converted_bytes=145_000_000,
    ),
    BUILTIN_LARGE: HubModel(
        repo_id="HuggingFaceTB/SmolLM2-1.7B-Instruct",
        revision="31b70e2e869a7173562077fd711b654946d38674",
        files=_CHAT_FILES,
        download_bytes=3_424_887_180,
        converted_bytes=1_821_000_000,
    ),
}


def get_default_encoder(spec: str) -> str:
    """Return the name of the encoder that the matcher uses for English text under `spec`."""
    return LARGE_ENCODER if spec == BUILTIN_LARGE else ENGLISH_ENCODER
