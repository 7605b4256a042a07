"""Split a query into sentences, clauses and tasks with grammatical rules."""

import re

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\b[A-Z][a-z]\.)(?<!\b[A-Z]\.)(?<!\b\d\.) +|\n")
_CONNECTIVE = (
    r"(?:and|then|also|plus|finally|lastly|next|first(?:ly)?|second(?:ly)?|third(?:ly)?|after that|afterwards"
    r"|separately|oh|btw|by the way)"
)
_LEADING_CONNECTIVES = re.compile(
    rf"^(?:[-*•]\s*|\(?\d[.)]\s+|{_CONNECTIVE}\b(?! (?:week|month|year|class|time))[,:]? )+", re.IGNORECASE
)
_CLAUSE_SEPARATOR = re.compile(
    rf"(?:[,;:]| -| \(?\d\))(?: {_CONNECTIVE}\b,?)*+ |(?: (?:and|then|plus)\b,?)++(?: also)? ", re.IGNORECASE
)
_REQUEST_OPENERS = (
    r"what|whats|how|where|when|which|why|who|can|could|would|will|should|do|does|is|are|please|i need|i want|i['’]d"
    r"|i would|tell|find|get|give|show|send|help|let|check|explain|suggest|recommend|list|make|add|change|cancel|look"
    r"|work out"
)
_NOT_VERBS = (
    r"in|on|at|to|for|from|with|of|by|about|after|before|during|over|under|near|all|both|not|only|even|if|so|but|as"
    r"|since|because|or|now|just|like|than|half|maybe|perhaps|preferably|ideally|especially|\w+ing"
)
# An imperative is a verb and its object: "reset my password", "book a table".
_OPENS_REQUEST = re.compile(
    rf"(?:{_REQUEST_OPENERS})\b"
    rf"|(?!(?:{_NOT_VERBS}) )[a-z]+ (?:me|us|a|an|the|my|our|some|two|three|out|up|whether|what|how)\b",
    re.IGNORECASE,
)
_OPENS_STATEMENT = re.compile(r"(?:i|we|my|our|your|the|you|there|nobody)\b", re.IGNORECASE)
_NEED_VERB = re.compile(r"\b(?:need|want|like to|wonder)", re.IGNORECASE)
_NEED_LIST_PREFIX = re.compile(
    r"(?:(?:I|we)(?: need| want|(?: would|['’]d) like)|(?:get|find|give|send) (?:me|us)) ", re.IGNORECASE
)
_LIST_MARKER = re.compile(r"^[ \t]*+[-*•] |(?<!\S)\(?(\d)[.)] ", re.MULTILINE)
_FOLLOW_UP = re.compile(
    r"^\W*(?:and|or|but|so|(?:what|how) about|what if|ok(?:ay)?|actually|yes|no|thanks?|still|same)\b|^\W*it\b"
    r"|\b(?:does|is|was|make|do) it\b(?:\W+\w+){0,2}\W*$|\b(?:that(?! (?:day|night|evening|morning|week))|those|them"
    r"|these|one|ones|instead|again|else|others?|another|too|either|still|same)\b|^\W*(?:the|an?|in|on|for|with"
    r"|something|anything)\b(?:\W+\w+){1,4}\W*$",
    re.IGNORECASE,
)
_REFERENCE_TO_ANSWER = re.compile(
    r"\b(?:are you (?:sure|certain)|how (?:come|so)|what do you mean|(?:tell me|say|explain) more|go on)\b"
    r"|^\W*(?:(?:does|did|can) (?:it|this)|(?:do|did|can|are|will) they)\b(?!.* in (?-i:[A-Z]))",
    re.IGNORECASE,
)
_POLAR_QUESTION = re.compile(
    r"\W*(?:can|could|may|will|would|do|does|did|is|are|should|must)\b(?! (?:you|it|people)\b)", re.IGNORECASE
)
_PROPER_NOUN = re.compile(r"(?<=[a-z,] )[A-Z][a-z]")
_ACKNOWLEDGEMENT = re.compile(
    r"(?:\W*+(?:thanks?|you|thx|cheers|ok(?:ay)?|great|good|cool|nice|perfect|got it|i see|a lot|so much|very much"
    r"|many|alright)\b)++\W*",
    re.IGNORECASE,
)
_MAX_ELLIPTICAL_WORDS = 7
_MIN_CLAUSE_WORDS = 3
_MAX_FRAGMENT_WORDS = 5


def split_sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if re.search(r"\w", sentence)]


def split_clauses(text: str) -> list[str]:
    """Split `text` into sentences, and each sentence wherever another request or statement begins."""
    all_sentences = [
        " ".join(sentence.split()) for item in _split_list_items(text) or [text] for sentence in split_sentences(item)
    ]
    return [
        part for sentence in all_sentences for clause in _split_sentence(sentence) for part in _expand_need_list(clause)
    ]


def is_request(clause: str) -> bool:
    """Return whether `clause` is a question, an imperative or a stated need, as opposed to background."""
    return bool(clause.endswith("?") or _OPENS_REQUEST.match(clause) or _NEED_VERB.search(clause))


def is_follow_up(text: str) -> bool:
    """Return whether `text` depends on the previous turn: it has a leading connective or anaphora, or is a fragment."""
    text = text[:400]
    word_count = len(text.split())
    return (
        word_count < _MIN_CLAUSE_WORDS
        or (word_count <= _MAX_FRAGMENT_WORDS and not is_request(text))
        or bool(_FOLLOW_UP.search(text))
        or refers_to_answer(text)
    )


def refers_to_answer(text: str) -> bool:
    """Return whether `text` asks about the previous answer itself: "are you sure?", "do they deliver?"."""
    return bool(_REFERENCE_TO_ANSWER.search(text[:400]))


def is_elliptical_question(text: str) -> bool:
    """Return whether `text` is a short yes-no question that names nothing, such as "Is parking included?"."""
    is_short = len(text.split()) <= _MAX_ELLIPTICAL_WORDS
    return is_short and bool(_POLAR_QUESTION.match(text)) and not _PROPER_NOUN.search(text)


def is_acknowledgement(text: str) -> bool:
    """Return whether `text` only acknowledges an answer, such as "ok, thanks"."""
    return bool(_ACKNOWLEDGEMENT.fullmatch(text))


def split_tasks(text: str) -> list[str]:
    """Split `text` into verbatim tasks. A background clause is attached to an adjacent request."""
    if items := _split_list_items(text):
        return items
    task_texts: list[str] = []
    background: list[str] = []
    for clause in split_clauses(text):
        if not is_request(clause) or len(clause.split()) < 2:
            background.append(clause)
        else:
            task_texts.append(_join_clauses([*background, clause]))
            background = []
    if background and task_texts:
        task_texts[-1] = _join_clauses([task_texts[-1], *background])
    return task_texts if len(task_texts) > 1 else [text.strip()]


def _split_list_items(text: str) -> list[str]:
    """Return the items of a numbered or bulleted list. The first includes the text before the list."""
    markers = _LIST_MARKER.findall(text)
    if len(markers) < 2 or markers[0] not in ("", "1"):
        return []
    opening, first, *rest = (" ".join(item.split()) for item in _LIST_MARKER.split(text)[::2])
    return [item for item in (f"{opening} {first}".strip(), *rest) if item]


def _expand_need_list(clause: str) -> list[str]:
    """Expand "I need a visa, a map and some cash" into three clauses."""
    prefix = _NEED_LIST_PREFIX.match(clause)
    if not prefix or not re.search(r", (?:an?|the|some) ", clause):
        return [clause]
    items = re.split(r"(?:,? and|,) (?=(?:an?|the|some) )", clause[prefix.end() :])
    return [prefix[0] + item for item in items]


def _split_sentence(sentence: str) -> list[str]:
    sentence = _LEADING_CONNECTIVES.sub("", sentence) or sentence
    parts = []
    start = 0
    for separator in _CLAUSE_SEPARATOR.finditer(sentence):
        before = sentence[start : separator.start()]
        after = sentence[separator.end() : separator.end() + 80]
        is_strong = re.search(r"[a-z;]", separator[0])
        starts_clause = _OPENS_REQUEST.match(after) or (is_strong and _OPENS_STATEMENT.match(after))
        if (
            starts_clause
            and min(len(before.split(maxsplit=_MIN_CLAUSE_WORDS)), len(after.split()) + 1) >= _MIN_CLAUSE_WORDS
        ):
            parts.append(before)
            start = separator.end()
    return [*parts, sentence[start:]]


def _join_clauses(parts: list[str]) -> str:
    return " ".join(part if part[-1] in ".!?:" else f"{part}," for part in parts).removesuffix(",")
