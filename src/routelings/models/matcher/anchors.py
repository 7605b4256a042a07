"""Assign the spans of a sentence to the labels that they describe.

A label's name is often an ordinary word too. A mention is an *anchor* when the sentence uses it as a name; the adjacent
tokens then determine whether its description follows ("billing: refunds") or precedes it ("refunds go to billing").
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import zip_longest
from typing import Literal

from routelings.models.matcher.catch_all import CATCH_ALL
from routelings.models.matcher.masking import MENTION, LabelMention


class AnchorStrength(IntEnum):
    """The strength of the evidence that a mention is used as a label's name."""

    NONE = 0
    PLAIN = 1
    MARKED = 2
    WORDS = 3
    PUNCTUATION = 4


@dataclass(frozen=True, kw_only=True)
class Anchor:
    label: str
    start: int
    end: int
    strength: AnchorStrength
    description_position: Literal["after", "before", "around"]


def _compile_pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


_CONTEXT_CHARACTERS = 48
_NOUN = (
    r"(?:[ -](?:category|label|route|bucket|class|tier|desk|queue|questions?|quer(?:y|ies)|requests?|tickets?|topics?"
    r"|issues?|ones?|related|stuff))*"
)
_ARROW = r"(?:-+>|=+>|→|⇒|➜)"
_SEPARATOR = rf"(?:{_ARROW}|[:=|—–]|-+(?=\s)|(?<=\s)-)"
_VERB = (
    r"(?:choose|pick|use|(?:go|opt) for|handled by|select|return|answer|say|output|reply|respond|assign|prefer|as|to"
    r"|under|into|with|then|otherwise|else|(?:label|mark|tag|call|classify|make) (?:it|them|those|these|that|this)"
    r"|label(?:l?ed)?|category|route)"
)
_CLAUSE_START = _compile_pattern(
    rf"(?:^|[,;:.|({{\d)•-]|\b(?:and|or|while|whereas|between|but|is|be|{_VERB})\b)\s*(?:(?:the|an?) )?$"
)
_SEPARATOR_AFTER = _compile_pattern(rf"{_NOUN}\s*{_SEPARATOR}")
_WORDS_AFTER = _compile_pattern(
    rf"{_NOUN}\s*(?:\(|,? ?(?:(?:only|just|also|which|who|that|that['’]?s) )?(?:for|if|when|whenever|is|are|covers?"
    rf"|covering|means?|handles?"
    r"|includes?|takes?|gets?|should|applies|deals?|refers?|answers|knows|owns|does|helps|in (?:all|any|every)"
    r"|otherwise)\b)"
)
_SEPARATOR_BEFORE = _compile_pattern(rf"\S\s*{_SEPARATOR}\s*(?:the )?$")
_WORDS_BEFORE = _compile_pattern(
    rf"(?:\b(?:{_VERB}|is|are|be|means?|in|rest|for the)|['’](?:s|re)),? (?:(?:the|an?|all) )?$"
)
_TOPIC_BEFORE = _compile_pattern(
    r"\b(?:(?:relat\w+|pertain\w*|refer\w*|due|changes?|linked|connected|comes) to|(?:do|deals?|dealing|help\w*) with"
    r"|such as|well as|interested in) (?:(?:the|an?) )?$"
)
_CLAUSE_END = _compile_pattern(
    rf"{_NOUN}\s*(?:$|[,;.!)|}}(]|(?:and|but|while|whereas|too|instead|as well|not|even|because)\b)"
)
_RIGHT_AFTER_HEAD = _compile_pattern(rf"\x02{_NOUN}\s*(?:[:=|—–(-]|for|is|means)\s*(?:the )?$")
_POINTS_AT_LABEL = _compile_pattern(rf"{_NOUN}\s*{_ARROW}\s*\x01(\d+)\x02\s*(?:$|[,;.])")
_NEGATION = _compile_pattern(
    r"(?:\b(?:not|neither|nor|except|besides|non|outside|unrelated|(?:other|rather) than|instead of|apart from"
    r"|nothing)|n['’]t|(?:\bdo not|\bdon['’]t|\bnever) (?:use|pick|choose))"
    r"[ -](?:(?:about|related|an?|the|clearly|fit|match|in|into|under|to|do|with|for|of|either|covered|by|really) )*$"
)
_LIST_SEPARATOR = _compile_pattern(
    rf"{_NOUN}\s*(?P<comma>,)?\s*(?P<word>(?:or|and|nor|vs\.?|[/|&])\s*)?(?:the |an? |about )?"
)
_BOUNDARIES = [
    _compile_pattern(r";"),
    _compile_pattern(
        r"\b(?:otherwise|while|whereas|but|(?<=, )if|(?<=and )if|(?:any|every)thing else|the rest|all other)\b"
    ),
    _compile_pattern(r",\s*(?:and|or)\b"),
    _compile_pattern(r"[,)]"),
    _compile_pattern(r"\b(?:and|or)\b"),
]
_ELSE = _compile_pattern(
    r"\b(?:otherwise|else|if (?:not|neither|none|nothing|unsure|in doubt))\b[^,;]{0,40},?[\w ]{0,20}$"
)


def find_anchors(sentence: str, mentions: Sequence[LabelMention]) -> list[Anchor]:
    """Return an anchor for each mention. Its strength is `NONE` in a list of labels or after a negation."""
    matches = list(MENTION.finditer(sentence))
    anchors = [_classify_mention(match, mentions) for match in matches]
    for group in _group_adjacent_anchors(sentence, anchors):
        first = anchors[group[0]]
        negated = _NEGATION.search(sentence[max(first.start - _CONTEXT_CHARACTERS, 0) : first.start])
        if negated or _is_label_list(sentence, [anchors[index] for index in group]):
            for index in group:
                anchors[index] = replace(anchors[index], strength=AnchorStrength.NONE)
    return anchors


def select_anchors(
    sentence: str, anchors: Sequence[Anchor], anchored_labels: Collection[str], *, is_nested: bool
) -> list[Anchor]:
    """Select the anchors that act as names. `anchored_labels` have a strong anchor somewhere in the prompt.

    `is_nested` means that `sentence` is inside one label's entry, where other labels' names are likely ordinary words.
    """
    max_strengths: dict[str, AnchorStrength] = {}
    for anchor in anchors:
        max_strengths[anchor.label] = max(anchor.strength, max_strengths.get(anchor.label, AnchorStrength.NONE))
    has_strong_anchor = any(strength >= AnchorStrength.WORDS for strength in max_strengths.values())
    selected: list[Anchor] = []
    in_entry = False
    position = 0
    for anchor in anchors:
        gap = sentence[position : anchor.start]
        position = anchor.end
        in_entry = (
            in_entry and ";" not in gap and not (anchor.description_position == "before" and CATCH_ALL.search(gap))
        )
        is_head = anchor.strength is AnchorStrength.PUNCTUATION and anchor.description_position == "after"
        if (
            anchor.strength is AnchorStrength.NONE
            or anchor.strength < min(max_strengths[anchor.label], AnchorStrength.WORDS)
            or (in_entry and not is_head)
        ):
            continue
        opens_sentence = anchor.start == 0 and not has_strong_anchor
        if (
            anchor.strength is AnchorStrength.PLAIN
            and anchor.label in anchored_labels
            and (is_nested or not opens_sentence)
        ):
            continue
        selected.append(anchor)
        in_entry = in_entry or is_head
    return selected


def assign_spans(sentence: str, anchors: Sequence[Anchor], start: int) -> Iterator[tuple[str, str]]:
    """Yield each anchor's label with the span of `sentence[start:]` that describes it."""
    first = anchors[0]
    prefix = sentence[start : first.start]
    if not prefix.strip():  # after a leading quoted or bracketed name, all such names precede their descriptions
        anchors = [
            replace(anchor, description_position="after")
            if anchor.strength is AnchorStrength.MARKED is first.strength
            else anchor
            for anchor in anchors
        ]
    if first.description_position == "after" and not CATCH_ALL.search(prefix):
        prefix = ""
    elif len(anchors) > 1:
        prefix = prefix.rpartition(": ")[2] or prefix
    for anchor, next_anchor in zip_longest(anchors, anchors[1:]):
        gap = sentence[anchor.end : next_anchor.start if next_anchor else len(sentence)]
        boundary = _find_span_boundary(gap, anchor, next_anchor) if next_anchor else len(gap)
        suffix = gap[:boundary]
        if anchor.strength is AnchorStrength.PLAIN and re.match(
            r" (?!or\b|and\b|related\b)\w| (?:and|or) \w+\W*$", suffix
        ):
            yield anchor.label, prefix + sentence[anchor.start : anchor.end] + suffix  # "booking flights" is one phrase
        elif anchor.description_position == "after" and (
            noun := re.match(r" (?:question|quer|request|topic)\w*", suffix)
        ):
            yield (
                anchor.label,
                f"{prefix}, {sentence[anchor.start : anchor.end]}{noun[0]}, {suffix}",
            )  # "general questions"
        else:
            yield anchor.label, f"{prefix}, {suffix}"
        prefix = gap[boundary:]


def _find_span_boundary(gap: str, left: Anchor, right: Anchor) -> int:
    """Return the offset in `gap` at which the description of `left` ends."""
    if right.description_position == "after":
        match = _ELSE.search(gap, max(len(gap) - 100, 0))
        return match.start() if match and not gap[: match.start()].endswith("thing ") else len(gap)
    if left.description_position == "before":
        return gap.find(")") + 1 if gap.lstrip().startswith("(") else 0
    for boundary in _BOUNDARIES:
        if offsets := [match.start() for match in boundary.finditer(gap)]:
            return offsets[-1]
    return len(gap)


def _classify_mention(match: re.Match[str], mentions: Sequence[LabelMention]) -> Anchor:
    mention = mentions[int(match[1])]
    before = match.string[max(match.start() - _CONTEXT_CHARACTERS, 0) : match.start()]
    after = match.string[match.end() : match.end() + _CONTEXT_CHARACTERS]

    def build_anchor(strength: AnchorStrength, description_position: Literal["after", "before", "around"]) -> Anchor:
        return Anchor(
            label=mention.label,
            start=match.start(),
            end=match.end(),
            strength=strength,
            description_position=description_position,
        )

    arrow_match = _POINTS_AT_LABEL.match(after)
    is_topic = not mention.is_marked and (_TOPIC_BEFORE.search(before) or _RIGHT_AFTER_HEAD.search(before))
    if not is_topic and not (arrow_match and mentions[int(arrow_match[1])].label == mention.label):
        starts_clause = mention.is_marked or _CLAUSE_START.search(before)
        if _SEPARATOR_AFTER.match(after) and (starts_clause or after[0] in ":="):
            ends_row = after.strip() == "|" and before.strip(" |")
            return build_anchor(AnchorStrength.PUNCTUATION, "before" if ends_row else "after")
        if re.search(rf"{_ARROW}\s*$", before) and before.strip(" -=>→"):
            return build_anchor(AnchorStrength.PUNCTUATION, "before")
        if starts_clause and (words := _WORDS_AFTER.match(after)):
            # In "refunds go to billing, if it is a bug..." the comma ends this label's clause.
            is_clause_closed = _WORDS_BEFORE.search(before) and re.search(
                r"(?:, ?(?:if|when|for|otherwise)|otherwise)$", words[0]
            )
            is_parenthetical = words[0].endswith("(") and re.search(r"\b(?:go|goes|belongs?) \w+ $", before)
            if not (is_clause_closed or is_parenthetical):
                return build_anchor(AnchorStrength.WORDS, "after")
            return build_anchor(AnchorStrength.WORDS, "before")
        if _CLAUSE_END.match(after) and (_WORDS_BEFORE.search(before) or _SEPARATOR_BEFORE.search(before)):
            return build_anchor(AnchorStrength.WORDS, "before")
    return build_anchor(AnchorStrength.MARKED if mention.is_marked else AnchorStrength.PLAIN, "around")


def _group_adjacent_anchors(sentence: str, anchors: Sequence[Anchor]) -> Iterator[list[int]]:
    """Yield groups of indexes of anchors with different labels that only a comma, "and" or "or" separates."""
    group: list[int] = []
    for index, anchor in enumerate(anchors):
        previous = anchors[index - 1]
        separator = _LIST_SEPARATOR.fullmatch(sentence, previous.end, anchor.start) if group else None
        closes_clause = (
            separator
            and separator["comma"]
            and not separator["word"]
            and anchor.description_position != "around"
            and len(group) > 1
        )
        if group and (
            not separator
            or previous.label == anchor.label
            or (closes_clause and anchors[group[0]].label == anchor.label)
        ):
            yield group
            group = []
        group.append(index)
    if group:
        yield group


def _is_label_list(sentence: str, group: Sequence[Anchor]) -> bool:
    if len(group) != 2:
        return len(group) > 2
    return group[1].description_position != "after" and "," not in sentence[group[0].end : group[1].start]
