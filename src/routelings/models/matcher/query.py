"""Prepare a message for scoring: extract its body, correct its spelling and remove the topics that it dismisses."""

import re
from dataclasses import dataclass

from routelings.classifier.email_cleanup import MAX_MESSAGE_CHARACTERS, extract_message_body
from routelings.classifier.encoder import Vectors
from routelings.classifier.language import is_english
from routelings.models.local.catalog import MULTILINGUAL_ENCODER
from routelings.models.matcher.encoder import get_encoder_name
from routelings.models.matcher.negation import remove_dismissed_clauses
from routelings.models.matcher.passages import embed_message
from routelings.models.matcher.scoring import LabelScorer

_MAX_CORRECTED_WORDS = 60  # one word barely moves the vector of a longer text
_MIN_CORRECTION_GAIN = 0.02
_MIN_CORRECTED_SIMILARITY = 0.2
_MIN_REMAINDER_SIMILARITY = 0.25
_MIN_WORDLESS_SIMILARITY = 0.4


@dataclass(frozen=True, kw_only=True)
class Query:
    text: str
    vector: Vectors
    similarities: Vectors
    is_noise: bool
    """Whether the text has no known word and is not similar to any label."""
    warning: str
    """States what was not read of a message over `MAX_MESSAGE_CHARACTERS`; otherwise empty."""


def prepare_query(scorer: LabelScorer, message: str) -> Query:
    body = extract_message_body(message)
    text = _remove_dismissed_topics(scorer, _correct_spelling(scorer, body))
    vector = embed_message(scorer, text)
    similarities = scorer.compute_similarities(vector)
    return Query(
        text=text,
        vector=vector,
        similarities=similarities,
        is_noise=float(similarities.max()) < _MIN_WORDLESS_SIMILARITY and not _has_known_word(scorer, body),
        warning=_format_truncation_warning(message),
    )


def _correct_spelling(scorer: LabelScorer, text: str) -> str:
    """Accept the corrections only if they raise the best similarity: the dictionary lacks many valid words."""
    if len(text.split()) > _MAX_CORRECTED_WORDS or get_encoder_name() == MULTILINGUAL_ENCODER:
        return text
    if (corrected := scorer.spelling_corrector.correct_text(text)) == text or not is_english(text):
        return text
    before, after = (scorer.compute_similarities(embed_message(scorer, variant)).max() for variant in (text, corrected))
    return corrected if after >= max(before + _MIN_CORRECTION_GAIN, _MIN_CORRECTED_SIMILARITY) else text


def _remove_dismissed_topics(scorer: LabelScorer, text: str) -> str:
    """Remove an ambiguous dismissal only if the remaining text matches a specific label by itself."""
    unambiguous = remove_dismissed_clauses(text)
    remainder = remove_dismissed_clauses(unambiguous, include_ambiguous=True)
    if remainder == unambiguous:
        return unambiguous
    vector = embed_message(scorer, remainder)
    scores = scorer.apply_threshold(scorer.compute_similarities(vector), vector, remainder)
    has_topic = scores.argmax() != scorer.catch_all_index and scores.max() >= _MIN_REMAINDER_SIMILARITY
    return remainder if has_topic else unambiguous


def _has_known_word(scorer: LabelScorer, text: str) -> bool:
    """Return whether `text` has a dictionary word of two or more letters, or any word in another alphabet."""
    if get_encoder_name() == MULTILINGUAL_ENCODER:  # its vocabulary is no dictionary
        return any(map(str.isalpha, text))
    return any(
        not match[0].isascii() or (len(match[0]) > 1 and scorer.spelling_corrector.is_known_word(match[0]))
        for match in re.finditer(r"[^\W\d_]+", text)
    ) or not is_english(text)


def _format_truncation_warning(message: str) -> str:
    if len(message) <= MAX_MESSAGE_CHARACTERS:
        return ""
    return f"truncated: read only the first and last {MAX_MESSAGE_CHARACTERS // 2:,} of {len(message):,} characters"
