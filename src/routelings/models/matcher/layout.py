"""Parse masked Markdown into lines, joining wrapped lines and pairing each example with its answer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from routelings.models.matcher.exclusions import EXCLUSION_KEY, starts_with_prohibition
from routelings.models.matcher.instructions import OVERRIDE, TASK_INSTRUCTION
from routelings.models.matcher.masking import END_OF_SECTION, INPUT_KEYS, LABEL, MENTION, QUOTE, Masker
from routelings.models.matcher.phrases import has_content, has_description
from routelings.models.matcher.structure import convert_table

# Block rules only, and no "code" rule: indented text in a prompt is prose.
_MARKDOWN = MarkdownIt("zero", {"maxNesting": 100}).disable(["inline", "text_join"])
_MARKDOWN.enable(["blockquote", "fence", "heading", "hr", "lheading", "list", "table"])
_INFORMAL_BULLET = re.compile(r"(?:[-•·▪]|\(?(?:\d{1,3}|[a-z])[.)])\s+|[-*•](?=\x01)")
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.)(?<!\bex\.)(?<!\beg\.)(?<!\bincl\.)(?<!etc\.(?= [a-z(\x01=-]))\s+"
)
_INPUT = re.compile(rf"(?:{INPUT_KEYS}|example(?: \d+)?)\s*:\s*", re.IGNORECASE)
_ANSWER = re.compile(r"(?:a|answer|output|assistant|then)\b|-+>|=>|→", re.IGNORECASE)
_UNFINISHED = re.compile(r"(?:,|\b(?:and|or|the|a|to|for|of|about|as|is|are|if|use|choose|pick))$")
_OPENS_ENTRY = re.compile(
    rf"{LABEL}\s*(?:[:=(|—–]|-+[ >]|$|(?:means|is|for|if|when|covers|handles)\b)|[\w ]{{1,20}}:|[|{{}}\x05]"
)
DEFINITION = re.compile(rf"{LABEL}\s*(?:[:=—–]|- |(?:for|covers|means) )(.*\w.*)")
_MIN_WRAPPED_LENGTH = 50


@dataclass(kw_only=True)
class PromptLine:
    indent: int
    heading_level: int  # 0 if the line is not a heading
    is_bullet: bool
    follows_blank_line: bool
    parts: list[str]
    is_exclusion: bool = False

    @property
    def sentences(self) -> list[str]:
        sentences: list[str] = []
        for sentence in _SENTENCE_END.split(" ".join(self.parts)):
            # "Is it about a refund? Then billing." is one statement.
            is_title = MENTION.fullmatch(sentence.rstrip(".")) and not (sentences and sentences[-1].endswith("?"))
            if sentences and not is_title and _is_bare_label(sentence) and _has_topic(sentences[-1]):
                sentences[-1] += f" -> {_get_first_mention(sentence)}"
            elif self.is_exclusion and not starts_with_prohibition(sentence):
                sentences.append(f"Not for {sentence}")
            else:
                sentences.append(sentence)
        return sentences


def parse_lines(text: str, masker: Masker) -> list[PromptLine]:
    lines: list[PromptLine] = []
    exclusion_head: PromptLine | None = None
    for line in _read_markdown(text, masker):
        body = line.parts[0]
        previous = lines[-1].parts[-1] if lines else ""
        key, colon, value = body.partition(":")
        if exclusion_head and not _is_below(line, exclusion_head):
            exclusion_head = None
        line.is_exclusion = exclusion_head is not None
        if (colon or line.heading_level) and EXCLUSION_KEY.fullmatch(key.replace("_", " ")):
            exclusion_head = line
            line.is_exclusion = True
            line.parts = [value.strip() or ":"]
            lines.append(line)
        elif lines and _is_example_answer(previous, body):
            lines[-1].parts[-1] = f"{_INPUT.sub('', previous, count=1)} -> {_get_first_mention(body)}"
        elif lines and _is_wrapped_continuation(lines[-1], line):
            lines[-1].parts.append(body)
        else:
            lines.append(line)
    return lines


def _read_markdown(text: str, masker: Masker) -> Iterator[PromptLine]:
    source_lines = ["", *text.split("\n")]  # indexed from 1
    for node in SyntaxTreeNode(_MARKDOWN.parse(text)).walk():
        if node.type == "fence":
            yield from _read_markdown(node.content, masker)
        elif node.type == "table":
            row_nodes = [row for section in node.children for row in section.children]
            header, *rows = ([cell.children[0].content for cell in row.children] for row in row_nodes)
            yield from _read_markdown(convert_table(header, rows, masker), masker)
        elif node.type in ("heading", "paragraph") and node.map and node.parent:
            bodies = node.children[0].content.split("\n")
            starts_item = node.parent.type == "list_item" and node.parent.children[0] is node
            for offset, raw_body in enumerate(bodies):
                body = " ".join(re.sub(r"(?<=\x02)\s{2,}+(?=\w)", ": ", raw_body).split())  # aligned columns
                bullet = _INFORMAL_BULLET.match(body)
                previous_line, source_line = source_lines[node.map[0] + offset : node.map[0] + offset + 2]
                if re.search(rf"[\w{END_OF_SECTION}]", body):
                    yield PromptLine(
                        indent=len(source_line) - len(source_line.lstrip()),
                        heading_level=int(node.tag[1]) if node.type == "heading" and len(bodies) == 1 else 0,
                        is_bullet=bool(bullet) or (starts_item and offset == 0),
                        follows_blank_line=not previous_line.strip(),
                        parts=[body[bullet.end() :] if bullet else body],
                    )


def _is_below(line: PromptLine, head: PromptLine) -> bool:
    if line.heading_level or line.parts[0] == END_OF_SECTION:
        return False
    if line.indent > head.indent:
        return True
    starts_list = line.is_bullet and not head.is_bullet and line.indent == head.indent and head.parts == [":"]
    is_in_section = head.heading_level and (line.is_bullet or not TASK_INSTRUCTION.search(line.parts[0]))
    return bool(is_in_section or starts_list) and not DEFINITION.match(line.parts[0])


def _is_wrapped_continuation(previous_line: PromptLine, line: PromptLine) -> bool:
    previous = previous_line.parts[-1]
    body = line.parts[0]
    if line.is_bullet or line.follows_blank_line or line.heading_level or previous_line.heading_level:
        return False
    if _OPENS_ENTRY.match(body) and not re.search(r"\b(?:to|as|is|are|use|choose|pick)$", previous[-8:]):
        return False
    if previous.endswith("\x02"):
        return bool(re.match(r"(?:and|or|for|when|questions?)\b|\(", body))
    return bool(_UNFINISHED.search(previous[-8:])) or (
        len(previous) > _MIN_WRAPPED_LENGTH and previous[-1] not in ".!?:|\x04" and not body[:2].istitle()
    )


def _is_example_answer(previous: str, body: str) -> bool:
    has_example_marker = _INPUT.match(previous) or _ANSWER.match(body)
    return bool(has_example_marker) and _is_bare_label(body) and "->" not in previous[-16:]


def _is_bare_label(sentence: str) -> bool:
    if (
        len(sentence) > 80
        or sentence.endswith(":")
        or any(pattern.search(sentence) for pattern in (QUOTE, DEFINITION, OVERRIDE))
    ):
        return False
    return len(MENTION.findall(sentence)) == 1 and not has_description(MENTION.sub("", sentence))


def _has_topic(sentence: str) -> bool:
    if re.search(r"\x02\W*$", sentence[-12:]) and not sentence.endswith("?"):
        return False
    return sentence.endswith("?") or (has_content(sentence) and len(MENTION.findall(sentence)) < 2)


def _get_first_mention(sentence: str) -> str:
    return next(MENTION.finditer(sentence))[0]
