"""Accumulate the phrases, examples and exclusions of one label from masked text."""

import re

from routelings.models.matcher.catch_all import CATCH_ALL, CatchAllDeclaration, find_declaration, strip_declaration
from routelings.models.matcher.exclusions import split_exclusions
from routelings.models.matcher.masking import QUOTE, Masker
from routelings.models.matcher.parsed_prompt import SentenceStatus
from routelings.models.matcher.phrases import extract_phrases, has_content, has_description, split_segments

_EXAMPLE_KEY = re.compile(r"^\W*(?:(?:examples?|e\.g\.|for example|q|query|question|input|user|text)\b[:,]?\W*)?", re.I)
_CONDITION_QUESTION = re.compile(
    r"\b(?:^about|is (?:it|this|that) about|(?:is|does) the \w+ (?:about|\w+ing|ask|want|mention))", re.I
)


class LabelDescription:
    """The dicts are ordered sets."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self.phrases: dict[str, None] = {}
        self.examples: dict[str, None] = {}
        self.exclusions: dict[str, None] = {}
        self.definitions: list[str] = []  # the texts that follow the label's name
        self.declaration = CatchAllDeclaration.NONE
        self.has_words = False  # including stop words

    def add_text(self, text: str) -> set[SentenceStatus]:
        """Add the masked `text`, and return what it contributed."""
        text, excluded_spans = split_exclusions(" ".join(text.split()), is_first=not self.phrases)
        statuses = {SentenceStatus.EXCLUSION} if excluded_spans else set()
        for span in excluded_spans:
            quotes, prose = self._split_quotes(span)
            self.exclusions.update(dict.fromkeys(extract_phrases(prose) + quotes))
        quotes, prose = self._split_quotes(text)
        is_question = prose.endswith("?") and len(prose.split()) > 3 and prose.count(",") < 3
        if is_question and not (_CONDITION_QUESTION.search(prose) or CATCH_ALL.search(prose)):
            quotes.append(_EXAMPLE_KEY.sub("", prose))
            prose = ""
        for quote in quotes:
            if CATCH_ALL.fullmatch(quote.strip(" .")) and " " in quote:
                prose += f", {quote}"
            else:
                self.examples[quote] = None
                statuses.add(SentenceStatus.EXAMPLE)
        self.has_words = self.has_words or any(map(str.isalnum, prose))
        is_leading = not self.phrases
        for segment in split_segments(prose):
            is_leading = is_leading and not has_content(strip_declaration(segment))
            self.declaration = max(self.declaration, find_declaration(segment, is_leading=is_leading))
        self.phrases.update(dict.fromkeys(extract_phrases(prose)))
        return statuses | {SentenceStatus.DESCRIPTION} if has_description(prose) or not statuses else statuses

    def restore_stop_words(self) -> None:
        """Use the stop words of a definition such as "users: user, name, person", if the label has nothing else."""
        if not (self.phrases or self.examples or self.exclusions or self.declaration):
            prose = self._split_quotes(", ".join(self.definitions))[1]
            self.phrases = dict.fromkeys(extract_phrases(prose, keep_stop_words=True))

    def _split_quotes(self, text: str) -> tuple[list[str], str]:
        """Return the quotes of the masked `text`, and the unmasked text around them."""
        quotes = [" ".join(self._masker.quotes[int(index)].split()) for index in QUOTE.findall(text)]
        return list(filter(None, quotes)), self._masker.unmask_text(QUOTE.sub(",", text)).rstrip(" ,->→")
