"""Embed a text of any length as one vector."""

import math
import textwrap

import numpy as np
from routelings.classifier.encoder import Vectors
from routelings.models.matcher.clauses import split_sentences
from routelings.models.matcher.encoder import embed_text, fits_context
from routelings.models.matcher.scoring import LabelScorer, normalize_vectors

_PASSAGE_WORDS = 160
_MAX_PASSAGES = 2
_MIN_SEGMENT_CHARACTERS = 25
_MAX_SEGMENT_CHARACTERS = 240  # fits the encoder's context even at one token a character
_PASSAGE_TEMPERATURE = 0.05
_SEGMENT_TEMPERATURE = 0.025
_MIN_BASELINE_LABELS = 3  # the mean of fewer labels would cancel the best one


def embed_message(scorer: LabelScorer, text: str) -> Vectors:
    """Embed all of `text`. The parts of a long text are weighted by their relevance to the labels."""
    words = text.split()
    if len(text) <= _MAX_SEGMENT_CHARACTERS or (len(words) <= _PASSAGE_WORDS and fits_context(text)):
        return embed_text(text)
    passage_size = math.ceil(len(words) / max(math.ceil(len(words) / _PASSAGE_WORDS), _MAX_PASSAGES))
    passages = [" ".join(words[start : start + passage_size]) for start in range(0, len(words), passage_size)]
    if len(passages) <= _MAX_PASSAGES and all(map(fits_context, passages)):
        vectors = np.array([embed_text(passage) for passage in passages])
        return _pool_vectors(vectors, scorer.compute_similarities(vectors).max(axis=1), _PASSAGE_TEMPERATURE)
    # A passage dilutes a single request, so a longer text is embedded sentence by sentence.
    vectors = np.array([embed_text(segment) for segment in _split_segments(text)])
    vectors = np.concatenate([vectors, normalize_vectors(vectors[1:] + vectors[:-1])])  # a request may span two
    return _pool_vectors(vectors, _compute_relevance(scorer, vectors), _SEGMENT_TEMPERATURE)


def _compute_relevance(scorer: LabelScorer, vectors: Vectors) -> Vectors:
    """Return how far each row's best specific label exceeds the rejection threshold and the mean of all labels."""
    similarities = scorer.compute_similarities(vectors)
    baselines = similarities.sum(axis=1) / max(len(scorer.labels), _MIN_BASELINE_LABELS)
    baselines += [scorer.rejection_threshold.compute_min_similarity(vector, "") for vector in vectors]
    if scorer.catch_all_index is not None and len(scorer.labels) > 1:  # background text resembles the catch-all
        similarities = np.delete(similarities, scorer.catch_all_index, axis=1)
    relevance: Vectors = similarities.max(axis=1) - baselines
    return relevance


def _pool_vectors(vectors: Vectors, relevance: Vectors, temperature: float) -> Vectors:
    return normalize_vectors(np.exp((relevance - relevance.max()) / temperature) @ vectors)


def _split_segments(text: str) -> list[str]:
    """Return the distinct sentences of `text`, with short ones joined and long ones wrapped."""
    sentences = [""]
    for sentence in split_sentences(text) or [text]:
        if len(sentences[-1]) < _MIN_SEGMENT_CHARACTERS:
            sentences[-1] = f"{sentences[-1]} {sentence}".lstrip()
        else:
            sentences.append(sentence)
    segments = (segment for sentence in sentences for segment in textwrap.wrap(sentence, _MAX_SEGMENT_CHARACTERS))
    return list(dict.fromkeys(segments))
