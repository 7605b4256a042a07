"""Thresholds and calibration by encoder, whose similarities differ in scale. Fitted on benchmarks/data/tuning."""

from dataclasses import dataclass

from routelings.models.local.catalog import ENGLISH_ENCODER, LARGE_ENCODER, MULTILINGUAL_ENCODER
from routelings.models.matcher.encoder import get_encoder_name


@dataclass(frozen=True, kw_only=True)
class EncoderProfile:
    base_threshold: float
    """The constant term of the rejection threshold."""
    background_weight: float
    """The threshold's increase per unit of similarity to the uncovered background topics."""
    covered_label_similarity: float
    """The label score from which a background topic counts as covered."""
    covered_text_similarity: float
    """The similarity to one phrase or example from which a background topic counts as covered."""
    temperature_scale: float
    """A factor of the softmax temperature."""


_PROFILES = {
    ENGLISH_ENCODER: EncoderProfile(
        base_threshold=0.07,
        background_weight=0.55,
        covered_label_similarity=0.42,
        covered_text_similarity=0.6,
        temperature_scale=1.0,
    ),
    MULTILINGUAL_ENCODER: EncoderProfile(
        base_threshold=0.09,
        background_weight=0.55,
        covered_label_similarity=0.52,
        covered_text_similarity=0.7,
        temperature_scale=1.0,
    ),
    LARGE_ENCODER: EncoderProfile(
        base_threshold=0.13,
        background_weight=0.4,
        covered_label_similarity=0.52,
        covered_text_similarity=0.7,
        temperature_scale=0.7,
    ),
}


def get_encoder_profile() -> EncoderProfile:
    """Return the profile of the active encoder."""
    return _PROFILES[get_encoder_name()]
