"""Escape, truncate and format text for terminal output."""

_CONTROL_PICTURES = {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\n\t"}
# DEL and C1 controls, direction overrides, and surrogates, which cannot be encoded.
_UNPRINTABLE = (*range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A), *range(0xD800, 0xE000))
_ESCAPE_TABLE = _CONTROL_PICTURES | dict.fromkeys(_UNPRINTABLE, 0xFFFD)


def escape_control_characters(text: str) -> str:
    """Replace control characters with printable symbols, so that a terminal does not interpret them."""
    return text.replace("\r\n", "\n").translate(_ESCAPE_TABLE)


def truncate_text(text: str, max_characters: int, max_lines: int | None = None) -> str:
    """Truncate `text` to `max_characters` and `max_lines`, and append the count of omitted characters."""
    prefix = text[:max_characters]
    if max_lines is not None:
        prefix = "\n".join(prefix.split("\n")[:max_lines])
    return text if prefix == text else f"{prefix}… ({len(text) - len(prefix):,} more characters)"


def truncate_to_line(text: str, max_characters: int = 80) -> str:
    """Collapse whitespace into single spaces, and truncate to `max_characters` including the ellipsis."""
    line = " ".join(text[: max_characters * 8].split())
    return line if len(line) <= max_characters else line[: max_characters - 1] + "…"


def format_count(number: int, noun: str) -> str:
    """Format `number` with `noun` in the singular or the regular plural: "1 row", "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_byte_count(byte_count: int) -> str:
    return f"{byte_count / 1e9:.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:.0f} MB"
