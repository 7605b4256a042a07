"""Parse a free-form prompt into each label's phrases, examples and exclusions, and each sentence's status."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from routelings.models.matcher.anchors import Anchor, AnchorStrength, assign_spans, find_anchors, select_anchors
from routelings.models.matcher.catch_all import CATCH_ALL, CatchAllDeclaration
from routelings.models.matcher.description import LabelDescription
from routelings.models.matcher.exclusions import REDIRECTS, split_exclusions, starts_with_prohibition
from routelings.models.matcher.instructions import IMPERATIVE, OVERRIDE, TASK_INSTRUCTION, TIE_BREAK
from routelings.models.matcher.layout import DEFINITION, PromptLine, parse_lines
from routelings.models.matcher.masking import END_OF_SECTION, MENTION, QUOTE, Masker, normalize_label
from routelings.models.matcher.normalization import normalize_phrasing
from routelings.models.matcher.parsed_prompt import ParsedLabel, ParsedPrompt, ParsedSentence, SentenceStatus
from routelings.models.matcher.phrases import has_content, has_description
from routelings.models.matcher.structure import convert_to_markdown

_ROUTING_VERB = re.compile(r"(?:\b(?:choose|pick|(?:go|goes|belongs?) (?:to|in|under)|, use)|[-=]>|→) $", re.I)
_CATCH_ALL_NAME = re.compile(
    r"others?|misc|miscellaneous|none of (?:the above|these)|fallback|catch all|something else"
)
_CONTINUATION = re.compile(
    r"(?:examples?|e\.g|for (?:example|instance)|such as|includ\w+|also|this|that|it)\b|\x03", re.I
)
_NEGATED_LABELS = re.compile(
    r"(?:\b(?:not|nor|unrelated|other than|except|besides|outside|nothing|non)|n['’]t)\b(?:[ -]\w+){0,4}?[ -]"
    r"(\x01\d+\x02(?:,? ?(?:or|and|nor|/)? ?(?:about |the )?\x01\d+\x02)*+)",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class _LabelEntry:
    """The label that is currently being described, and the line on which its entry starts."""

    label: str
    line: PromptLine
    is_head: bool
    is_bare: bool


def parse_prompt(
    prompt: str,
    labels: Sequence[str],
    label_descriptions: Mapping[str, str] | None = None,
    label_groups: Sequence[Sequence[str]] = (),
) -> ParsedPrompt:
    """Parse the description of each of `labels` from `prompt`.

    `label_descriptions` maps a label to additional text, such as an enum member's or a tool's docstring.
    `label_groups` lists the labels of each output field; every group has at most one catch-all.
    """
    parser = _PromptParser(prompt, labels)
    for label, text in (label_descriptions or {}).items():
        parser.parse_label_description(label, text)
    descriptions = parser.descriptions
    for description in descriptions.values():
        description.restore_stop_words()
    catch_alls = {
        _find_catch_all({label: descriptions[label] for label in group}) for group in label_groups or [labels]
    }
    return ParsedPrompt(
        labels=tuple(
            ParsedLabel(
                label=label,
                phrases=tuple(description.phrases),
                examples=tuple(description.examples),
                exclusions=tuple(description.exclusions),
                catch_all=label in catch_alls,
            )
            for label, description in descriptions.items()
        ),
        sentences=tuple(parser.sentences),
    )


def _find_catch_all(descriptions: Mapping[str, LabelDescription]) -> str | None:
    """Return the label with the most explicit declaration, else one named "other", else a last one with no topic."""
    labels = list(descriptions)
    declarations = [(descriptions[label].declaration, index) for index, label in enumerate(labels)]
    declaration, index = max(declarations, default=(CatchAllDeclaration.NONE, 0))
    if declaration > CatchAllDeclaration.TRAILING or (declaration and index == len(labels) - 1):
        return labels[index]
    if by_name := [label for label in labels if _CATCH_ALL_NAME.fullmatch(normalize_label(label))]:
        return by_name[-1]
    empty = [label for label in labels if not (descriptions[label].phrases or descriptions[label].examples)]
    is_last_empty = len(labels) > 1 and empty == labels[-1:]
    return empty[0] if is_last_empty and descriptions[empty[0]].has_words else None


class _PromptParser:
    def __init__(self, prompt: str, labels: Sequence[str]) -> None:
        self._masker = Masker(prompt, labels)
        self.descriptions = {label: LabelDescription(self._masker) for label in labels}
        self.sentences: dict[ParsedSentence, None] = {}  # an ordered set
        self._contributions: list[tuple[str, set[SentenceStatus]]] = []  # of the current sentence, by label
        self._entry: _LabelEntry | None = None
        self._entry_has_body = False  # whether text follows the entry's heading

        markdown = normalize_phrasing(convert_to_markdown(prompt, self._masker), self._masker, len(labels))
        lines = [(line, line.sentences) for line in parse_lines(markdown, self._masker)]
        self._anchors = {text: find_anchors(text, self._masker.mentions) for _, texts in lines for text in texts}
        self._entry_labels = {_find_entry_label(self._anchors[texts[0]]) for _, texts in lines}
        self._title_labels = {anchors[0].label for text, anchors in self._anchors.items() if MENTION.fullmatch(text)}
        self._anchored_labels = self._title_labels | {
            anchor.label
            for anchors in self._anchors.values()
            for anchor in anchors
            if anchor.strength >= AnchorStrength.WORDS
        }
        for line, sentences in lines:
            self._parse_line(line, sentences)

    def parse_label_description(self, label: str, text: str) -> None:
        """Parse `text`, all of which describes `label`."""
        for line in parse_lines(convert_to_markdown(text, self._masker), self._masker):
            for sentence in line.sentences:
                self._describe_label(label, self._extract_redirects(sentence, label), is_definition=True)
                self._record_sentence(sentence, line)

    def _parse_line(self, line: PromptLine, sentences: Sequence[str]) -> None:
        if self._entry and not _continues_entry(self._entry, line, has_body=self._entry_has_body):
            self._entry = None
        is_nested = self._entry and self._entry.is_head and line.indent > self._entry.line.indent
        owner = _find_entry_label(self._anchors[sentences[0]]) or (
            self._entry.label if self._entry and is_nested else None
        )
        for sentence in sentences:
            if not (OVERRIDE.match(sentence) or TIE_BREAK.match(sentence)):
                section_label = self._entry.label if self._entry and self._entry.is_bare else None
                text = self._extract_redirects(sentence, owner or section_label)
                mentions = self._anchors[text] if text == sentence else find_anchors(text, self._masker.mentions)
                if owner is not None:  # inside an entry, the name of another entry is an ordinary word
                    mentions = [
                        mention
                        for mention in mentions
                        if mention.label == owner
                        or mention.label not in self._entry_labels
                        or _is_routing_target(text, mention)
                    ]
                if any(map(str.isalnum, text)):
                    self._parse_sentence(text, mentions, line)
            self._record_sentence(sentence, line)
        self._entry_has_body = bool(self._entry and not (self._entry.is_bare and self._entry.line is line))

    def _parse_sentence(self, sentence: str, mentions: list[Anchor], line: PromptLine) -> None:
        entry = self._entry
        is_bare = len(mentions) == 1 and not has_description(MENTION.sub("", sentence)) and not QUOTE.search(sentence)
        is_inside_entry = bool(
            entry and entry.is_head and (entry.line is line or entry.is_bare or line.indent > entry.line.indent)
        )
        is_below = entry and is_inside_entry and entry.line is not line and (line.is_bullet or not self._entry_has_body)
        if entry and line.is_exclusion:
            self._describe_label(entry.label, sentence)
        elif (
            is_bare
            and mentions[0].strength
            and not (entry and is_inside_entry and line.is_bullet and not entry.line.is_bullet)
        ):
            definition = DEFINITION.search(sentence)
            if entry and is_inside_entry and entry.label == mentions[0].label:
                self._describe_label(entry.label, sentence)
            else:
                self._entry = _LabelEntry(label=mentions[0].label, line=line, is_head=True, is_bare=not definition)
                self._describe_label(mentions[0].label, definition[1] if definition else "", is_definition=True)
        elif anchors := select_anchors(sentence, mentions, self._anchored_labels, is_nested=is_inside_entry):
            spans = assign_spans(sentence, anchors, _find_description_start(mentions, anchors[0]))
            for anchor, (label, text) in zip(anchors, spans, strict=True):
                self._describe_label(label, text, is_definition=anchor.description_position == "after")
            last = anchors[-1]
            is_head = last.description_position == "after" and (
                last.strength is AnchorStrength.PUNCTUATION or last.start == 0
            )
            if not (entry and is_inside_entry and (entry.label == last.label or not is_head) and anchors[0].start):
                self._entry = _LabelEntry(label=last.label, line=line, is_head=is_head, is_bare=sentence.endswith(":"))
        elif entry and (is_below or _is_on_topic(sentence, mentions, is_inside_entry=is_inside_entry)):
            self._describe_label(entry.label, sentence, is_definition=bool(is_below) and not sentence.endswith(":"))
        elif not is_inside_entry:
            self._entry = None

    def _extract_redirects(self, sentence: str, owner: str | None) -> str:
        """Apply and remove clauses such as "outages go to technical instead" in the entry of `owner`."""

        def apply_redirect(match: re.Match[str]) -> str:
            source, target = (
                next(iter(self._masker.list_labels(match.groupdict().get(group) or "")), None)
                for group in ("source", "target")
            )
            if source is None and "instead" in match[0]:
                source = owner or (self._entry.label if self._entry else None)
            elif source is None and target in self._entry_labels | self._title_labels:
                source = owner
            topic = match["topic"]
            if source is None or source == target or CATCH_ALL.search(topic):
                return match[0]
            if not (has_content(topic) or QUOTE.search(topic)):  # "not for outages (use technical)"
                topic = "".join(split_exclusions(sentence[: match.start()], is_first=False)[1][-1:]).rstrip("(; ")
            elif excluded_spans := split_exclusions(topic, is_first=False)[1]:  # "not for outages, use technical"
                topic = excluded_spans[-1] if starts_with_prohibition(topic) or topic.startswith("not ") else topic
            if topic:
                self._contributions.append((source, self.descriptions[source].add_text(f"Not for {topic}")))
                if target is not None:
                    self._describe_label(target, topic)
            return "" if topic else match[0]

        for pattern in REDIRECTS if MENTION.search(sentence) else ():
            sentence = pattern.sub(apply_redirect, sentence)
        return sentence

    def _describe_label(self, label: str, text: str, *, is_definition: bool = False) -> None:
        negated = _NEGATED_LABELS.search(text)
        if negated and set(self._masker.list_labels(negated[1])) == self.descriptions.keys() - {label}:
            prefix = text[: max(text.rfind(mark, 0, negated.start()) for mark in ",;(") + 1]
            is_explicit = CATCH_ALL.search(text) and not starts_with_prohibition(text)
            text = f"{prefix} {'anything else' if is_explicit else 'other questions'} except {text[negated.start(1) :]}"
        self._contributions.append((label, self.descriptions[label].add_text(text)))
        if is_definition:
            self.descriptions[label].definitions.append(text)

    def _record_sentence(self, sentence: str, line: PromptLine) -> None:
        """Record the status of `sentence`, unless it is only a title such as "Examples:"."""
        statuses = {status for _, statuses in self._contributions for status in statuses}
        labels = dict.fromkeys(label for label, _ in self._contributions)
        self._contributions = []
        is_title = (line.heading_level or sentence.endswith(":")) and len(sentence.split()) <= 3
        if sentence != END_OF_SECTION and (MENTION.search(sentence) or not is_title):
            parsed_sentence = ParsedSentence(
                text=self._masker.unmask_text(sentence),
                statuses=tuple(sorted(statuses or [SentenceStatus.INSTRUCTION])),
                labels=tuple(labels),
                is_override=bool(OVERRIDE.match(sentence)),
            )
            self.sentences[parsed_sentence] = None


def _find_entry_label(mentions: Sequence[Anchor]) -> str | None:
    """Return the label whose entry the sentence of `mentions` starts, as in "billing: ..."."""
    first = mentions[0] if mentions else None
    return first.label if first and first.start == 0 and first.strength is AnchorStrength.PUNCTUATION else None


def _is_routing_target(sentence: str, mention: Anchor) -> bool:
    return mention.description_position == "before" and bool(
        _ROUTING_VERB.search(sentence, max(mention.start - 16, 0), mention.start)
    )


def _continues_entry(entry: _LabelEntry, line: PromptLine, *, has_body: bool) -> bool:
    """Return whether `line` belongs to `entry`."""
    if line.parts[0] == END_OF_SECTION:
        return False
    if line.heading_level:
        is_subsection = 0 < entry.line.heading_level < line.heading_level or line.parts[0].lower().startswith("example")
        return (is_subsection or line.is_exclusion) and not MENTION.search(line.parts[0])
    if entry.line.heading_level or line.indent > entry.line.indent or not has_body or line.is_exclusion:
        return True
    if line.follows_blank_line or entry.line.is_bullet:
        return not line.is_bullet and not line.follows_blank_line and bool(_CONTINUATION.match(line.parts[0]))
    return True


def _is_on_topic(sentence: str, mentions: Sequence[Anchor], *, is_inside_entry: bool) -> bool:
    """Return whether a sentence without an anchor continues the current entry, as opposed to a general instruction."""
    if (
        _CONTINUATION.match(sentence)
        or starts_with_prohibition(sentence)
        or (is_inside_entry and CATCH_ALL.search(sentence))
    ):
        return True
    if IMPERATIVE.match(sentence):
        return False
    lists_labels = sum(mention.strength is AnchorStrength.NONE for mention in mentions) > 1
    return not TASK_INSTRUCTION.search(sentence) and (is_inside_entry or not (lists_labels or sentence.endswith(":")))


def _find_description_start(mentions: Sequence[Anchor], first: Anchor) -> int:
    """Return the offset at which descriptions start: after a leading list of three or more labels, otherwise 0."""
    end_offsets = [
        mention.end for mention in mentions if mention.strength is AnchorStrength.NONE and mention.end <= first.start
    ]
    return end_offsets[-1] if len(end_offsets) > 2 else 0
