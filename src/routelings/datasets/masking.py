"""Mask personal data in a text, and detect near-duplicate texts."""

import re
import string

from routelings.datasets.cells import normalize_line

_EMAIL_ADDRESS = re.compile(r"(?<![\w.%+'-])[\w.%+'-]+@[\w-]+(?:\.[\w-]+)*")
_LONG_NUMBER = re.compile(r"\+?\(?\d(?:[ ()./\-‐-–]{0,3}\d){5,}")
_DELETE_PUNCTUATION = dict.fromkeys(map(ord, f"{string.punctuation} ‘’“”…"))


def mask_personal_data(text: str) -> str:
    """Return `text` as one line, without e-mail addresses and numbers of six or more digits."""
    text = normalize_line(text)
    return _LONG_NUMBER.sub("[number]", _EMAIL_ADDRESS.sub("[email]", text) if "@" in text else text)


def fingerprint(text: str) -> str:
    """Return a key that ignores case, whitespace, punctuation and masked values."""
    return mask_personal_data(text).casefold().translate(_DELETE_PUNCTUATION) or text
