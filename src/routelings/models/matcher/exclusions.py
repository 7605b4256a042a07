"""Find the topics that a masked text excludes from a label, or redirects to another label."""

import re

from routelings.models.matcher.catch_all import CATCH_ALL
from routelings.models.matcher.masking import LABEL, MENTION, QUOTE
from routelings.models.matcher.phrases import has_content

_NEVER = r"(?:never|(?:do|does|should|must)(?: not|n['’]?t))"
_SELECT = r"(?:use|pick|choose|select|answer|apply)"
_NOUN = r"(?: (?:category|label|route|queue|one))?"
_PROHIBITION = (
    rf"(?:(?:{_NEVER}|avoid|not to) (?:be )?(?:{_SELECT}d?|using)|avoid|not|never)(?: (?:it|this|that){_NOUN})?"
    r" (?:for|when|if)"
    rf"|(?:(?:this|it){_NOUN} )?(?:{_NEVER} (?:include|cover|handle|apply to|send|route|put)|exclud(?:es?|ing))"
)
EXCLUSION_KEY = re.compile(
    rf"\W*(?:{_PROHIBITION}|{_NEVER}(?: {_SELECT})?|when not(?: to \w+)?|not(?: \w+)?|avoid|except|exclu\w+(?: \w+)?"
    r"|out of scope|(?:negative|counter) ?(?:examples?|keywords))\W*",
    re.IGNORECASE,
)
"""A column, field or heading whose content is excluded."""

# In "not working" and "never arrived", the negation is part of the topic.
_SYMPTOM = (
    r" (?:able|sure|yet|got|sent|(?:work|load|receiv|respond|show|sync|start|open|arriv|gett|connect|print|charg|turn)"
    r"(?:ing|ed)|\w+ed(?= ?(?:[,;.)]|$)))\b"
)
_LEADING_PROHIBITION = re.compile(rf"\s*(?:{_PROHIBITION})\b", re.IGNORECASE)
_COMPLEMENT = (
    r"(?:(?:that|which) )?(?:(?:is|are|does|do|has|have) ?)?"
    r"(?:(?:not|n['’]t) (?:about|related to|(?:involv|concern|mention)\w*)|unrelated to|nothing to do with|neither)"
)
_MARKER = re.compile(
    r"\b(?P<universal>(?:(?:any|every)thing|whatever)(?: else)?(?: that| which)?(?: is| are|['’]s)?"
    rf"(?: not|n['’]t| but| except| besides| other than| apart from| outside)(?!{_SYMPTOM}))\b"
    rf"|\b(?P<complement>{_COMPLEMENT})\b"
    rf"|(?:^|[,;:(—–]|\s-|\bbut|\band)\s*(?:{_PROHIBITION}|(?:not|never)(?!{_SYMPTOM}))\b"
    r"|\(not\b(?! \w+(?:ing|ed)\))"
    r"|\b(?:not for|but no|except|exclud(?:es|ing)|other than|apart from|rather than|unless)\b",
    re.IGNORECASE,
)
_SCOPE_END = re.compile(r"[;()]|\bbut\b|$")
_SENTENCE_SCOPE_END = re.compile(r"[,;] (?:but|only|use (?:it|this))\b|$")
_CATCH_ALL_SCOPE_END = re.compile(rf"(?:[,:—–]| -) ?(?:such as|like|e\.g|for example)\b|{_SCOPE_END.pattern}")
_OTHER_LABELS = re.compile(r"\b(?:above|the other|others|those|these|either|elsewhere|first two|previous|fits?)\b")

_CLAUSE = rf"(?:^(?!{LABEL} ?[-=(])|(?<=[;(])|(?<=\bbut)|(?<=,)(?=[^,]*+(?:$|, (?:which|those|not|use)\b)))\s*+"
_TOPIC = r"(?P<topic>[^:;()—–]{0,200}?)"
_SOURCE = rf"(?:the )?(?P<source>{LABEL}){_NOUN}"
_TARGET = rf"(?:the )?(?P<target>{LABEL}){_NOUN}"
_GOES_TO = r"(?:go(?:es)?|belongs?|(?:is|are|be) (?:sent|routed)) (?:to|in|under|with)"
_END = rf"(?:,? (?:not|instead of|rather than) (?:to )?{_SOURCE}| instead)?(?=\s*+(?:[;)]|\.?$))"
REDIRECTS = [
    re.compile(_CLAUSE + pattern, re.IGNORECASE)
    for pattern in (
        rf"{_NEVER} {_SELECT} {_SOURCE} (?:for|when|if) (?P<topic>[^;]++)",
        rf"{_NEVER} (?:send|route|put|assign|classify|label) {_TOPIC} (?:to|in|as|under) {_SOURCE}(?=\.?$)",
        rf"{_TOPIC} {_NEVER} {_GOES_TO} {_SOURCE}(?=\.?$)",
        rf"{_TOPIC}(?:,? ?\b(?:which|those|these|that|they))? ?\b(?:should |must )?{_GOES_TO} {_TARGET}{_END}",
        rf"{_TOPIC},? ?\b(?:{_SELECT}|see|(?:send|route) (?:it|them|those|these) to) {_TARGET}{_END}",
        rf"{_SELECT} {_TARGET}(?: instead)? (?:for|when|if) {_TOPIC}{_END}",
    )
]
"""Clauses that move a `topic` from the `source` label (by default, the one being described) to the `target` label."""


def starts_with_prohibition(text: str) -> bool:
    return bool(_LEADING_PROHIBITION.match(text))


def split_exclusions(text: str, *, is_first: bool) -> tuple[str, list[str]]:
    """Return `text` without its exclusions, and the excluded spans. A negated catch-all leaves "anything else".

    `is_first` means that the label has no topic yet, in which case "not about refunds" is a negated catch-all too.
    """
    remainder = []
    excluded_spans = []
    position = 0
    while marker := _MARKER.search(text, position):
        prefix = text[position : marker.start()]
        is_first = is_first and not has_content(prefix)
        is_catch_all = marker["universal"] or (marker["complement"] and is_first)
        is_whole_sentence = marker.start() == 0 and starts_with_prohibition(text)
        scope = _CATCH_ALL_SCOPE_END if is_catch_all else _SENTENCE_SCOPE_END if is_whole_sentence else _SCOPE_END
        scope_end = next(scope.finditer(text, marker.end()))
        span = text[marker.end() : scope_end.start()]
        clause = text[marker.start() : scope_end.start()]
        has_topic = QUOTE.search(span) or MENTION.search(span) or (has_content(span) and not _OTHER_LABELS.search(span))
        if not has_topic and CATCH_ALL.search(prefix + clause.rstrip(" .,")):  # "not covered above"
            remainder.append(prefix + clause)
        else:
            excluded_spans.append(span)
            if is_catch_all and scope_end[0] != "but":
                prefix += ", anything else"
            elif marker["complement"] and re.search(r"(?i)\b(?:any|all|every) \w+ \w+ $", prefix[-60:]):
                prefix += ", other questions"  # "any travel question that is not about refunds"
            remainder.append(f"{prefix},")
        position = scope_end.start()
    return "".join([*remainder, text[position:]]), excluded_spans
