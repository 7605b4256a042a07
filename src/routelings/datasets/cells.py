"""Normalize, escape and quote the text of one cell."""

import re
import unicodedata

from routelings.core.redaction import redact

# Leading apostrophes are part of the pattern, so that `unescape_formula` inverts `escape_formula` for any text.
_FORMULA = re.compile(r"'*(?:[\t\r]|[\s\x00]*[=+\-@＝＋－＠])")
_NEGATIVE_NUMBER = re.compile(r"'*-[0-9]+(?:[.,][0-9]+)*")
_LINE_ENDING = re.compile(r"\r\n?")
_NON_PRINTING = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff\ud800-\udfff]")


def escape_formula(cell: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    return f"'{cell}" if _is_formula(cell) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _is_formula(cell) else cell


def _is_formula(cell: str) -> bool:
    return bool(_FORMULA.match(cell)) and not _NEGATIVE_NUMBER.fullmatch(cell)


def normalize_text(cell: str) -> str:
    """Normalize line endings, non-breaking spaces and Unicode (NFC), and remove non-printing characters."""
    if not (cell.isascii() and cell.isprintable()):
        cell = _NON_PRINTING.sub("", _LINE_ENDING.sub("\n", cell)).replace("\xa0", " ")
        cell = unicodedata.normalize("NFC", cell)
    return cell.strip()


def normalize_line(cell: str) -> str:
    """Apply `normalize_text`, and collapse all whitespace to single spaces."""
    return " ".join(normalize_text(cell).split())


def quote_cell(cell: str, max_length: int = 40) -> str:
    """Format `cell` for a message. Redaction precedes truncation, which could make a secret unrecognizable."""
    text = normalize_line(redact(normalize_text(cell)))
    return f'"{text[: max_length - 1]}…"' if len(text) > max_length else f'"{text}"'
