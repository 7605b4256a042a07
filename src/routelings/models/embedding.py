"""The built-in sentence encoder as a pydantic-ai EmbeddingModel."""

from collections.abc import Sequence

from pydantic_ai import RequestUsage
from pydantic_ai.embeddings import EmbeddingModel, EmbeddingResult, EmbeddingSettings
from pydantic_ai.embeddings.result import EmbedInputType
from routelings.classifier.encoder import MAX_TOKENS
from routelings.models.encoder_calls import run_encoder_call
from routelings.models.local.catalog import ENCODERS, ENGLISH_ENCODER
from routelings.models.local.chat import LOCAL_PROVIDER_NAME
from routelings.models.matcher.encoder import count_tokens, embed_text


class BuiltinEmbeddingModel(EmbeddingModel):
    """Returns the unit vector of each text's first `MAX_TOKENS` tokens. Queries and documents are encoded alike."""

    @property
    def model_name(self) -> str:
        return ENCODERS[ENGLISH_ENCODER].name

    @property
    def system(self) -> str:
        return LOCAL_PROVIDER_NAME

    async def embed(
        self, inputs: str | Sequence[str], *, input_type: EmbedInputType, settings: EmbeddingSettings | None = None
    ) -> EmbeddingResult:
        texts, _ = self.prepare_embed(inputs, settings)
        return await run_encoder_call(
            lambda: EmbeddingResult(
                [embed_text(text).tolist() for text in texts],
                inputs=texts,
                input_type=input_type,
                model_name=self.model_name,
                provider_name=self.system,
                usage=RequestUsage(input_tokens=sum(min(count_tokens(text), MAX_TOKENS) for text in texts)),
            )
        )

    async def max_input_tokens(self) -> int:
        return MAX_TOKENS

    async def count_tokens(self, text: str) -> int:
        return await run_encoder_call(lambda: count_tokens(text))


embedding_model: EmbeddingModel = BuiltinEmbeddingModel()
