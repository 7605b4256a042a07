"""Filter streamed text: suppress banned prefixes, stop before a repeated sentence, and stop at a sentence boundary."""

import re
from collections.abc import Sequence

_SENTENCE_END = re.compile(
    r"""
      (?<!\bDr)(?<!\bMr)(?<!\bMs)(?<!\bSt)(?<!\bMt)(?<!\bvs)(?<!\bMrs)(?<!\b[A-Za-z])(?<!^\d)(?<!^\d\d)
      [.!?]+ ["')*]* (?=\s)
    | (?<=\S) (?=[ ]*\n)
    """,
    re.VERBOSE,
)
_MIN_REPEAT_WORD_COUNT = 4  # shorter lines repeat legitimately in code and lists


def _normalize_text(text: str) -> str:
    """Lowercase `text`, and remove its punctuation and list numbering."""
    return " ".join(re.findall(r"\w+", re.sub(r"^\s*\d+(?:[.)]|$)", "", text).lower()))


class SentenceFilter:
    """Buffer text deltas, and emit text once it can no longer be a banned prefix or a repeated sentence."""

    def __init__(self, banned_prefixes: Sequence[str] = ()) -> None:
        self.is_finished = False
        self._banned_prefixes = [normalized for prefix in banned_prefixes if (normalized := _normalize_text(prefix))]
        self._previous_sentences: list[str] = []
        self._buffer = ""  # the current sentence, including leading whitespace
        self._emitted_length = 0  # characters of the buffer already emitted
        self._in_code_block = False

    def feed_text(self, text: str, *, past_soft_limit: bool = False) -> str:
        self._buffer += text if self._previous_sentences or self._buffer else text.lstrip()
        if self._banned_prefixes:
            normalized_buffer = _normalize_text(self._buffer)
            self.is_finished = normalized_buffer.startswith(tuple(self._banned_prefixes))
            if self.is_finished or any(prefix.startswith(normalized_buffer) for prefix in self._banned_prefixes):
                return ""
            self._banned_prefixes = []
        output = ""
        while not self.is_finished and (end := _SENTENCE_END.search(self._buffer.lstrip())):
            end_index = len(self._buffer) - len(self._buffer.lstrip()) + end.end()
            sentence = self._buffer[:end_index]
            self._buffer = self._buffer[end_index:]
            output += self._finish_sentence(sentence, past_soft_limit)
        if self.is_finished or any(
            previous.startswith(_normalize_text(self._buffer)) for previous in self._previous_sentences
        ):
            return output
        delta = self._buffer.rstrip()[self._emitted_length :]
        self._emitted_length += len(delta)
        return output + delta

    def flush_buffer(self, *, is_truncated: bool) -> str:
        """Return the remaining text after generation ends. A truncated sentence gets an ellipsis."""
        is_truncated = is_truncated and not self._buffer.rstrip().endswith((".", "!", "?"))
        if self.is_finished or (is_truncated and self._previous_sentences and not self._emitted_length):
            return ""
        return self._finish_sentence(self._buffer.rstrip(), past_soft_limit=True) + ("…" if is_truncated else "")

    def _finish_sentence(self, sentence: str, past_soft_limit: bool) -> str:
        emitted_length = self._emitted_length
        self._emitted_length = 0
        normalized = _normalize_text(sentence)
        if sentence.count("```") % 2 == 1:
            self._in_code_block = not self._in_code_block
        if (
            not emitted_length
            and normalized in self._previous_sentences
            and len(normalized.split()) >= _MIN_REPEAT_WORD_COUNT
        ):
            self.is_finished = True
            return "\n```" if self._in_code_block else ""
        self._previous_sentences.append(normalized)
        self.is_finished = past_soft_limit and not self._in_code_block and not sentence.rstrip("*").endswith((":", ","))
        return sentence[emitted_length:]
