"""Load the encoder that a trained classifier names."""

from routelings.classifier.encoder import SentenceEncoder
from routelings.core.errors import SetupError
from routelings.models.local.catalog import ENCODERS
from routelings.models.matcher.encoder import get_encoder


def load_encoder(name: str) -> SentenceEncoder:
    """Return the process's shared encoder `name`. Blocks to download it if it is missing."""
    if name not in ENCODERS:
        raise SetupError(f"There is no encoder {name!r}.", f"This release has: {', '.join(ENCODERS)}.")
    return get_encoder(name)
