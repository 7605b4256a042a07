"""Extracts code blocks from lessons and docs."""

import re


def extract_fenced_blocks(text):
    """Return each fenced block as (language, code), with list indentation removed."""
    blocks = re.findall(r"^( *)```(\w*)\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL)
    return [(language, re.sub(f"(?m)^{indent}", "", block)) for indent, language, block in blocks]
