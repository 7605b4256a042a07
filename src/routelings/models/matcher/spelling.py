"""Correct words that are one edit from a word of the prompt or of the encoder's vocabulary."""

import re
from collections.abc import Iterable
from functools import lru_cache
from string import ascii_lowercase

from routelings.models.matcher.encoder import get_encoder

_WORD = re.compile(r"(?<![\w'’@/\\-])[A-Za-z]+(?![\w@/\\]|['’]t\b|\.\w)")
_SUFFIXES = ("s", "es", "ed", "d", "ing", "ly", "er", "able")
_MIN_WORD_LENGTH = 3
_MAX_WORD_LENGTH = 20
_MIN_SUBSTITUTION_LENGTH = 4


class SpellingCorrector:
    """A dictionary of the words in `prompt_texts`, which take precedence, and the encoder's whole-word tokens."""

    def __init__(self, prompt_texts: Iterable[str]) -> None:
        words = {word.lower() for text in prompt_texts for word in re.findall(r"[^\W_]+", text)}
        self._prompt_words = words | {word.removesuffix("s") for word in words} | {f"{word}s" for word in words}
        self._find_token_id = get_encoder().find_token_id
        self._correct_word = lru_cache(maxsize=4096)(self._find_correction)

    def correct_text(self, text: str) -> str:
        return _WORD.sub(lambda match: self._correct_word(match[0]), text)

    def is_known_word(self, word: str) -> bool:
        """Return whether `word` is in the prompt, or has a vowel and is in the vocabulary."""
        word = word.lower()
        return word in self._prompt_words or (bool(re.search("[aeiouy]", word)) and self._is_in_vocabulary(word))

    def _is_in_vocabulary(self, word: str) -> bool:
        return self._find_token_id(word) is not None

    def _find_correction(self, original: str) -> str:
        word = original.lower()
        if (
            not _MIN_WORD_LENGTH <= len(word) <= _MAX_WORD_LENGTH
            or word in self._prompt_words
            or self._is_in_vocabulary(word)
        ):
            return original
        length_edits, substitutions = _generate_edits(word)
        if matches := [edit for edit in length_edits if edit in self._prompt_words and len(edit) > _MIN_WORD_LENGTH]:
            return matches[0]
        if self._is_inflection(word):
            return original
        if matches := [edit for edit in substitutions if edit in self._prompt_words]:
            return matches[0]
        if not original.islower():  # names and acronyms are rarely in the vocabulary
            return original
        for edits in (length_edits, substitutions):
            token_ids = {edit: token_id for edit in edits if (token_id := self._find_token_id(edit)) is not None}
            if token_ids:
                return min(token_ids, key=token_ids.__getitem__)  # a lower ID is a more frequent word
        return original

    def _is_inflection(self, word: str) -> bool:
        stems = [word.removesuffix(suffix) for suffix in _SUFFIXES if word.endswith(suffix)]
        return any(len(stem) > _MIN_WORD_LENGTH and self._is_in_vocabulary(stem) for stem in stems)


def _generate_edits(word: str) -> tuple[list[str], list[str]]:
    """Return the transpositions, insertions and deletions of `word`, and separately its less likely substitutions."""
    splits = [(word[:index], word[index:]) for index in range(len(word) + 1)]
    transpositions = [head + tail[1] + tail[0] + tail[2:] for head, tail in splits[:-2]]
    insertions = [head + letter + tail for head, tail in splits for letter in ascii_lowercase]
    deletions = [head + tail[1:] for head, tail in splits[:-1] if len(word) > _MIN_WORD_LENGTH]
    substitutions = [head + letter + tail[1:] for head, tail in splits[:-1] for letter in ascii_lowercase]
    return transpositions + insertions + deletions, substitutions if len(word) >= _MIN_SUBSTITUTION_LENGTH else []
