"""Extract the phrases to embed from the text that describes one label.

The word lists contain only the function words of instructions, and no topic words.
"""

import re

from routelings.models.matcher.catch_all import CATCH_ALL, strip_declaration

_INSTRUCTION_WORDS = """
a about all also always an and answer answers any anything applies apply appropriate are as ask asked asking asks
assign assigned assistant at be because been being belong belongs best both bucket but by call called can case cases
catches categories categorise categorize category choice choose chosen class classification classified classify
clearly concern concerned concerning concerns consider considered correct could count counts cover covered covering
covers d deal dealing deals decide definition desc describe description determine direct do does e each eg either elif
else etc every everything exactly example examples expert fall falls file finally first fit fits focus focused focuses
following for forward from g get gets give given go goes going hand handle handled handles handling has have he helps
here i identify ie if in incl include included includes including incoming input inquiries inquiry instance intent
into involve involves involving is it item its just keywords kind kinds know knows label labeled labelled labels li
like ll mainly mark matter matters may me mean meaning means meant mention mentioning mentions more mostly must my
name need needs of often on one ones only option options or other others our out output people person pertaining pick
picked please primarily put q queries query question questions re refer refers regarding relate related relates
relating reply request requests respond return right route routed s say scope second see seems select send sent set
she should similar so some somebody someone something sort specialist specifically step stuff subject such tag take
takes talk talking talks than that thats the their them then there theres these they thing things think third this
those to too topic topics traveler travelers traveller travellers treat treated type under us use used user users
usually ve wanna want wants was we well whatever when whenever whereas whether which while who will with wondering
would you your
"""
_FILLER = frozenset(_INSTRUCTION_WORDS.split())
_DANGLING_WORDS = """
a an and answer are as assign be because belong belongs but can category choose classified classify count counts etc
fall falls for go goes here if in into is it its label mark me of or output pick please put queries query question
questions related reply respond return route routed s say select send sent set should so stuff that the them then
these they things this those to too topics under use with
"""
_DANGLING = frozenset(_DANGLING_WORDS.split())
_QUALIFIERS = frozenset(
    {"direct", "user", "file", "name", "call", "class", "case", "input", "output", "return", "first"}
)
_STOP_WORD_TOPIC = re.compile(r"\b(?:things|what) to (?:do|see)\b", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")
# "The ticket is about..." refers to the input; a bare "tickets", or "needs a ticket", may be a topic.
_INPUT_REFERENCE = re.compile(
    r"(?<!needs )(?<!wants )"
    r"\b(?:(?:the|a|an|each|this|any|every) (?:ticket|message|text|e-?mail|customer|travell?er)\b(?:['’]s)?"
    r"(?= (?:is|asks?|wants?|mentions?|needs?|has|about|concerns|involves|as|to|into|question|query)\b|\s*$)"
    r"|(?:tickets|messages|e-?mails|customers|travell?ers) (?=about|that|asking|who|regarding|mentioning))",
    re.IGNORECASE,
)
_SEGMENT_SEPARATOR = re.compile(
    r"[,;:()\[\]{}|/&+•—–=>→\n]|\s-+\s?|[.!](?!\w)|\b(?:e\.g|i\.e|such as|including|for example|but)\b",
    re.IGNORECASE,
)
_LEAD_IN = re.compile(r"\b(?:(?:is|asks?|asking|questions?) about|asks for|asking for) ", re.IGNORECASE)
_ALTERNATIVES = re.compile(r"\b(?:and|or|nor|plus|as well as|(?:something|things|stuff) like)\b", re.IGNORECASE)
_LEADING_GRAMMAR = re.compile(r"^(?:(?:an?|the|about|for|if|when|is|are|it|this|use|covers|means)\b\s*)+")


def extract_phrases(text: str, *, keep_stop_words: bool = False) -> list[str]:
    segments = map(strip_declaration, split_segments(text if keep_stop_words else _INPUT_REFERENCE.sub(" ", text)))
    phrases: list[str] = []
    shared_object = ""  # "changing or cancelling a plan" is "changing a plan" and "cancelling a plan"
    verb = ""
    for segment in reversed(list(segments)):
        for index, part in reversed(list(enumerate(_ALTERNATIVES.split(segment)))):
            phrase = _LEADING_GRAMMAR.sub("", part.strip()) if keep_stop_words else _trim_filler(part)
            if not _WORD.search(phrase):
                continue
            if _shares_object(phrase, verb, shared_object):
                phrase = f"{phrase} {shared_object}"
            else:
                verb, _, shared_object = phrase.partition(" ") if index else ("", "", "")
            phrases.append(phrase)
    return phrases[::-1]


def has_content(text: str) -> bool:
    """Return whether `text` contains a topic word, as opposed to only instruction words."""
    return bool(_STOP_WORD_TOPIC.search(text)) or any(
        word not in _FILLER and not word.isdigit() for word in _WORD.findall(_INPUT_REFERENCE.sub(" ", text).lower())
    )


def has_description(text: str) -> bool:
    return has_content(text) or any(CATCH_ALL.search(segment) for segment in split_segments(text))


def _shares_object(phrase: str, next_verb: str, next_object: str) -> bool:
    if " " in phrase or not next_object:
        return False
    both_gerunds = phrase.endswith("ing") and next_verb.endswith("ing")
    return both_gerunds or (next_object.startswith(("a ", "an ", "the ")) and not phrase.endswith("s"))


def split_segments(text: str) -> list[str]:
    return [segment.strip(" ?*") for segment in _SEGMENT_SEPARATOR.split(text)]


def _trim_filler(segment: str) -> str:
    segment = _LEAD_IN.split(segment)[-1]
    if not has_content(_STOP_WORD_TOPIC.sub("", segment)):
        return topic[0] if (topic := _STOP_WORD_TOPIC.search(segment)) else ""
    words = list(_WORD.finditer(segment))
    first = next(index for index, word in enumerate(words) if word[0].lower() not in _FILLER)
    last = next(word for word in reversed(words) if word[0].lower() not in _DANGLING)
    first -= first > 0 and words[first - 1][0].lower() in _QUALIFIERS
    first -= first > 0 and words[first][0] == "t"  # "can" is filler, but not in "can't"
    start = words[first].start()
    if lead_in := re.search(r"\b(?:when|whether) to (?:\w+ )?$", segment[:start], re.IGNORECASE):
        start = lead_in.start()
    return segment[start : last.end()]
