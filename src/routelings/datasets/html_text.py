"""Convert HTML message bodies to text, and leave plain text that quotes markup unchanged."""

import re
from collections.abc import Sequence
from html.parser import HTMLParser
from typing import override

_BLOCK_TAGS = {
    *("html", "body", "div", "p", "br", "hr", "pre", "blockquote", "center", "section", "article"),
    *("table", "tr", "ul", "ol", "li", "dl", "dt", "dd", "h1", "h2", "h3", "h4", "h5", "h6"),
}
_INVISIBLE_TAGS = {"style", "script", "title", "xml"}
_CONTAINER = "|".join(sorted({*_BLOCK_TAGS, "span", "font"}))
_DOCUMENT_START = re.compile(rf"\s*<(?:!doctype html|!--|\?xml|(?:{_CONTAINER}|head|meta|style)[\s/>])", re.IGNORECASE)
_DOCUMENT_END = re.compile(rf"(?:</(?:{_CONTAINER})>|<(?:br|hr|img)\b[^<>]*>|-->)(?:\s|&nbsp;)*$", re.IGNORECASE)
_TRUNCATED_DOCUMENT = re.compile(r"\s*<(?:!doctype html>\s*<|(?:html|head|body)\b[^<>]*>\s*<)", re.IGNORECASE)
# A tag that is quoted in a sentence follows a space; one that formats the text follows a word or another tag.
_EMBEDDED_MARKUP = re.compile(r"[^\s`\"'(]<(?:br ?/?|div|p)>|&nbsp;", re.IGNORECASE)


class _TextExtractor(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._invisible_tag: str | None = None
        self._is_preformatted = False

    @override
    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _INVISIBLE_TAGS:
            self._invisible_tag = self._invisible_tag or tag
        elif tag == "pre":
            self._is_preformatted = True
        self._add_separator(tag)

    @override
    def handle_endtag(self, tag: str) -> None:
        if tag == self._invisible_tag:
            self._invisible_tag = None
        elif tag == "pre":
            self._is_preformatted = False
        self._add_separator(tag)

    @override
    def handle_data(self, data: str) -> None:
        if not self._invisible_tag:
            self.parts.append(data if self._is_preformatted else data.replace("\n", " "))

    def _add_separator(self, tag: str) -> None:
        if tag in _BLOCK_TAGS:
            self.parts.append("\n")
        elif tag in ("td", "th"):
            self.parts.append(" ")


def extract_text(html: str) -> str:
    """Return the visible text of `html`, with one line for each block."""
    extractor = _TextExtractor()
    extractor.feed(html)
    extractor.close()
    lines = (" ".join(line.split()) for line in "".join(extractor.parts).split("\n"))
    return "\n".join(filter(None, lines))


def find_html_cells(cells: Sequence[str]) -> list[int]:
    """Return the indices of one column's HTML cells. Unwrapped fragments count only in a mostly HTML column."""
    documents = []
    fragments = []
    for index, cell in enumerate(cells):
        if "<" not in cell and "&" not in cell:
            continue
        if _is_html_document(cell):
            documents.append(index)
        elif _EMBEDDED_MARKUP.search(cell):
            fragments.append(index)
    is_html_column = 2 * (len(documents) + len(fragments)) > sum(map(bool, cells))
    return sorted(documents + fragments) if is_html_column else documents


def _is_html_document(cell: str) -> bool:
    return bool(_DOCUMENT_START.match(cell) and (_DOCUMENT_END.search(cell[-2000:]) or _TRUNCATED_DOCUMENT.match(cell)))
