"""Decode a text file in the encodings that Excel, Notepad and PowerShell write."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

from routelings.core.errors import SetupError
from routelings.datasets.cells import quote_cell

_SAVE_AS_UTF8 = 'save it as UTF-8 (in Excel: "CSV UTF-8") or .xlsx.'
_NON_ASCII_RUN = re.compile(r"[^\x00-\x7f\s]{5,}")

logging.getLogger("bs4").addHandler(logging.NullHandler())  # without a handler, its warnings go to stderr


class DecodedFile(NamedTuple):
    text: str
    encoding: str
    notes: tuple[str, ...]


def decode_file(path: Path) -> DecodedFile:
    """A byte-order mark selects the encoding. Without one it is UTF-8 if that is valid, else Windows-1252."""
    from bs4 import UnicodeDammit  # slow to import

    result = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    text = result.unicode_markup or ""
    encoding = result.original_encoding or "utf-8"
    if text and result.contains_replacement_characters:
        raise SetupError(f"{path} is not text in a known encoding.", f"Open it and {_SAVE_AS_UTF8}")
    if encoding.startswith("utf"):
        return DecodedFile(text, encoding, ())
    for run in _NON_ASCII_RUN.findall(text):
        if sum(map(str.isalpha, run)) >= 3:  # no Western European word has such a run; misdecoded scripts do
            raise SetupError(
                f"{path} is neither Unicode nor Windows-1252: it decodes to {quote_cell(run, 30)}.",
                f"Open it and {_SAVE_AS_UTF8}",
            )
    # No legacy encoding identifies itself, so the note shows a sample of the result.
    line = next((line for line in text.splitlines() if not line.isascii()), "")
    sample = next((field for field in re.split(r"[,;\t]", line) if not field.isascii()), "")
    note = f"Decoded the file as {encoding}. If {quote_cell(sample, 60)} looks wrong, {_SAVE_AS_UTF8}"
    return DecodedFile(text, encoding, (note,))
