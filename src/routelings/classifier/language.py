"""Detect text that an English-only encoder cannot read.

A false positive costs a large download, so text counts as English unless several words say otherwise. Unknown words,
such as typos, names and error codes, are no evidence. Statistical identifiers are slow to load and guess on short text.
"""

import re
import unicodedata
from collections.abc import Iterable

from .language_markers import DISTINCTIVE_WORDS, ENGLISH_WORDS, FOREIGN_SPELLING, FOREIGN_WORDS

_MAX_CHARACTERS = 2000
_MIN_EVIDENCE = 2.0
_MIN_EVIDENCE_PER_WORD = 0.15
_ENGLISH_WORD_WEIGHT = 1.5
_NAME_WEIGHT = 0.5  # for a capitalized word, which may be a name: "La Paz", "São Paulo"
_MIN_SENTENCE_WORDS = 3
_MIN_FOREIGN_ROW_SHARE = 0.05

# Code spans, and tokens that are addresses, paths or identifiers.
_CODE = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`|(?<![!-~])[!-~]*?(?:[_@=\\/<>{}]|\w\.\w|[a-z][A-Z])[!-~]*", re.DOTALL | re.ASCII
)
_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)?")
_NAME_PARTICLES = re.compile(r"\b([A-Z]\w+) (?:(?:de|del|la|las|los|da|das|dos|di|du|van|von|der|den|y) )+(?=[A-Z])")
_ELISION = re.compile(r"(?:[cjlmnst]|qu|dell|all|nell|dall|sull|un|dov|com|cos|quest|quant|anch|mezz)'[aeiouhéèê]\w")
_DIACRITIC = re.compile("[\xdf-\u024f\u1e00-\u1eff]")
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u4e00-\u9fff\uff66-\uff9d]")
_SPACED_SCRIPT_WORD = re.compile("[\u0370-\u0dff\u10a0-\u139f\u1f00-\u1fff\uac00-\ud7af]{2,}")


def is_english(text: str) -> bool:
    """Return False only if `text` is clearly in another language. Empty text and noise count as English."""
    text = _CODE.sub(" ", unicodedata.normalize("NFC", text[:_MAX_CHARACTERS])).replace("’", "'")
    if not text.isascii() and _is_in_other_script(text):
        return False
    words = _WORD.findall(_NAME_PARTICLES.sub(r"\1 ", text))
    evidence_by_word = {
        word.lower(): _NAME_WEIGHT if index and word.istitle() and word.lower() not in DISTINCTIVE_WORDS else 1
        for index, word in enumerate(words)
        if _is_foreign_word(word.lower())
    }
    evidence = sum(evidence_by_word.values()) + ("¿" in text or "¡" in text)
    english_count = sum(word.lower() in ENGLISH_WORDS for word in words)
    if not english_count and len(words) >= _MIN_SENTENCE_WORDS and not DISTINCTIVE_WORDS.isdisjoint(evidence_by_word):
        evidence += 1  # an English sentence of this length rarely lacks all of ENGLISH_WORDS
    return evidence < max(
        _MIN_EVIDENCE + _ENGLISH_WORD_WEIGHT * english_count, _MIN_EVIDENCE_PER_WORD * len(set(words))
    )


def is_english_dataset(texts: Iterable[str]) -> bool:
    """Return False if at least `_MIN_FOREIGN_ROW_SHARE` of `texts` are clearly in other languages."""
    results = [is_english(text) for text in texts]
    return results.count(False) < max(_MIN_FOREIGN_ROW_SHARE * len(results), 1)


def _is_in_other_script(text: str) -> bool:
    """Whether `text` has more words in non-Latin scripts than in Latin script, not counting names."""
    text, character_count = _UNSPACED_SCRIPT.subn(" ", text)
    script_words = _SPACED_SCRIPT_WORD.findall(text)
    latin_words = [word for word in _WORD.findall(text) if word.isascii()]
    if not latin_words:
        return character_count > 1 or bool(script_words)
    script_count = character_count / 2 + sum(_NAME_WEIGHT if word.istitle() else 1 for word in script_words)
    latin_count = sum(word.islower() or text.startswith(word) for word in latin_words)
    return script_count > latin_count + 0.5


def _is_foreign_word(word: str) -> bool:
    if word in FOREIGN_WORDS:
        return True
    return len(word) > 1 and bool(FOREIGN_SPELLING.search(word) or _ELISION.match(word) or _DIACRITIC.search(word))
