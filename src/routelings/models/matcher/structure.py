"""Convert a prompt's JSON, XML and table rows to a masked Markdown outline, with one list item per label."""

import ast
import html
import inspect
import json
import re
import textwrap
from collections.abc import Sequence
from html.parser import HTMLParser

from routelings.models.matcher.exclusions import EXCLUSION_KEY
from routelings.models.matcher.masking import END_OF_SECTION, LABEL, MENTION, QUOTE, TAG, Masker, normalize_label

type Fields = list[tuple[str, str | Fields]]
"""The (key, masked value) pairs of an object, an element or a row. Array items and text nodes have the key ""."""

_SECTION_BREAK = f"\n\n{END_OF_SECTION}\n\n"
_LITERAL_START = re.compile(r"""(?:\[\s*+)?\{\s*+(?P<quote>["'])""")
_NAME_KEY = re.compile(r"name|id|label|category|route|answer|output")
_EXAMPLE_KEY = re.compile(r"(?:example|sample|utterance)s?(?: \w+)?|q|query|question|input|text|message")
_DESCRIPTION_KEY = re.compile(r"desc\w*|covers|topics|scope|includes?|(?:use )?(?:when|for)")
_BARE_LABEL = re.compile(rf"[^\w\x01\x03]*+({LABEL})[^\w\x01\x03]*+")
_INLINE_TAGS = frozenset({"b", "i", "u", "em", "strong", "code", "br"})
_MAX_DEPTH = 20


def convert_to_markdown(prompt: str, masker: Masker) -> str:
    sections = [inspect.cleandoc(section) for section in prompt.replace("\t", "    ").split(END_OF_SECTION)]
    elements = [_XmlReader(masker).read_fields(_convert_literals(section, masker)) for section in sections]
    return _SECTION_BREAK.join(_format_fields(fields, masker) for fields in elements)


def convert_table(header: Sequence[str], rows: Sequence[Sequence[str]], masker: Masker) -> str:
    """Convert the masked cells of a table. A row without a label stays one line of prose."""
    if sum(bool(_BARE_LABEL.fullmatch(cell)) for cell in header) == 1:  # the header is a data row
        rows = [header, *rows]
        header = [""] * len(header)
    keys = [masker.unmask_text(cell) or "column" for cell in header]
    outlines = []
    for row in rows:
        fields: Fields = list(zip(keys, row, strict=True))
        if not any(map(_BARE_LABEL.fullmatch, row)) and (mention := MENTION.search(row[0])):  # "billing (tier 1)"
            fields[:1] = [(keys[0], mention[0]), ("", row[0].replace(mention[0], ""))]
        has_label = any(masker.find_label(key) or _get_bare_label(value) for key, value in fields)
        outlines.append(_format_record(fields, masker) if has_label else " | ".join(filter(None, row)))
    return _SECTION_BREAK.join(["", *outlines, ""])


def _convert_literals(text: str, masker: Masker) -> str:
    """Mask `text`, and convert each JSON object or Python dict in it that names a label."""
    parts = []
    prose_start = 0
    position = 0
    while match := _LITERAL_START.search(text, position):
        try:
            if match["quote"] == '"':
                value, position = json.JSONDecoder(strict=False).raw_decode(text, match.start())
            else:
                position = max(text.rfind("]" if match[0][0] == "[" else "}") + 1, match.end())
                value = ast.literal_eval(text[match.start() : position])
            outline = _format_record([("", _convert_value(value, masker))], masker)
        except json.JSONDecodeError as error:
            position = max(error.pos, match.end())
        except ValueError, TypeError, SyntaxError, RecursionError:
            position = max(position, match.end())
        else:
            if re.search(rf"^- {LABEL}:$", outline, re.MULTILINE):
                parts += [masker.mask_text(text[prose_start : match.start()]), outline]
                prose_start = position
    return _SECTION_BREAK.join([*parts, masker.mask_text(text[prose_start:])])


def _convert_value(value: object, masker: Masker) -> str | Fields:
    if isinstance(value, dict):
        return [(str(key), _convert_value(item, masker)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [("", _convert_value(item, masker)) for item in value]
    return masker.mask_text(value) if isinstance(value, str) else ""


class _XmlReader(HTMLParser):
    """Read masked text with XML in it. Prompts are rarely well-formed documents, which `xml.etree` requires."""

    def __init__(self, masker: Masker) -> None:
        super().__init__()
        self._masker = masker
        self._open_elements: list[tuple[str, Fields]] = [("", [])]

    def read_fields(self, text: str) -> Fields:
        self.feed(re.sub(rf"({TAG}|&\w++;)|[<&]", lambda match: match[1] or html.escape(match[0]), text))
        self.close()
        return self._open_elements[0][1]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _INLINE_TAGS or len(self._open_elements) > _MAX_DEPTH:
            self.handle_data("; " if tag == "br" else "")
            return
        attributes = [(key, self._masker.mask_text(value or "")) for key, value in attrs]
        fields: Fields = [(key, value) for key, value in attributes if _is_field_key(key) or _get_bare_label(value)]
        original_tag = (self.get_starttag_text() or "")[1 : len(tag) + 1]  # `tag` is in lower case
        self._open_elements[-1][1].append((original_tag, fields))
        self._open_elements.append((tag, fields))

    def handle_endtag(self, tag: str) -> None:
        while any(open_tag == tag for open_tag, _ in self._open_elements) and self._open_elements.pop()[0] != tag:
            pass

    def handle_data(self, data: str) -> None:
        fields = self._open_elements[-1][1]
        if fields and not fields[-1][0]:
            data = f"{fields.pop()[1]}{data}"
        fields.append(("", data))


def _format_record(fields: Fields, masker: Masker, *, is_nested: bool = False, is_example: bool = False) -> str:
    """Format `fields` under the label that one of them names. `is_nested` means that a label already owns them."""
    name_keys = [
        key
        for key, value in fields
        if key and _get_bare_label(value) and not masker.find_label(key) and not _is_exclusion_key(key)
        if not is_nested or _NAME_KEY.fullmatch(key.lower())
    ]
    if not name_keys:
        return _format_fields(fields, masker, is_nested=is_nested, is_example=is_example)
    records: list[tuple[str, Fields]] = []
    body: Fields = []
    for key, value in fields:
        if key == name_keys[0] and (label := _get_bare_label(value)):  # a repeated key starts another record
            body = [] if records else body
            records.append((label, body))
        elif key not in name_keys:
            body.append((key, value))
    return "".join(
        _format_item(f"{label}:", _format_fields(body, masker, is_nested=True, is_example=is_example))
        for label, body in records
    )


def _format_fields(fields: Fields, masker: Masker, *, is_nested: bool = False, is_example: bool = False) -> str:
    parts = []
    for key, value in fields:
        children: Fields = [("", value)] if isinstance(value, str) else value
        has_examples = is_example or bool(_EXAMPLE_KEY.fullmatch(normalize_label(key)))
        if (label := masker.find_label(key)) is not None:
            body = _format_record(children, masker, is_nested=True, is_example=is_example)
            parts.append(_format_item(f"{masker.add_mention(label, key)}:", body))
        elif _is_exclusion_key(key):
            parts.append(_format_item("Not for:", _format_fields(children, masker, is_nested=True)))
        elif key or not isinstance(value, str):
            body = _format_record(children, masker, is_nested=is_nested, is_example=has_examples)
            is_section = not is_nested and not _is_field_key(key)
            parts.append(f"{_SECTION_BREAK}{inspect.cleandoc(body)}{_SECTION_BREAK}" if is_section else body)
        elif not is_nested:
            parts.append(value)
        elif is_example and not QUOTE.search(value):
            texts = filter(None, (line.strip(" -") for line in masker.unmask_text(value).splitlines()))
            parts += [_format_item(masker.add_quote(text)) for text in texts]
        elif value.strip():
            first_line, _, other_lines = inspect.cleandoc(value).partition("\n")
            parts.append(_format_item(first_line, other_lines))
    return "".join(parts)


def _format_item(text: str, body: str = "") -> str:
    return f"\n- {text}\n{textwrap.indent(body, '  ')}\n"


def _get_bare_label(value: str | Fields) -> str:
    """Return the mention that is all of `value`, or ""."""
    if not isinstance(value, str):
        return _get_bare_label(value[0][1]) if len(value) == 1 and not value[0][0] else ""
    return match[1] if (match := _BARE_LABEL.fullmatch(value)) else ""


def _is_exclusion_key(key: str) -> bool:
    return bool(EXCLUSION_KEY.fullmatch(normalize_label(key)))


def _is_field_key(key: str) -> bool:
    patterns = (_NAME_KEY, _EXAMPLE_KEY, _DESCRIPTION_KEY, EXCLUSION_KEY)
    return any(pattern.fullmatch(normalize_label(key)) for pattern in patterns)
