"""Format the notes about a data file."""

from collections.abc import Sequence

from routelings.core.text import format_count


def format_items(items: Sequence[object], limit: int = 5) -> str:
    """Join the first `limit` items with commas, and count the remainder."""
    remainder = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, items[:limit])) + remainder


def build_row_notes(lines: Sequence[int], unit: str, description: str) -> list[str]:
    """Return one note, such as "2 rows with no label (lines 4, 9).", or none if `lines` is empty."""
    if not lines:
        return []
    units = f"{unit}s" if len(lines) > 1 else unit
    return [f"{format_count(len(lines), 'row')} {description} ({units} {format_items(lines)})."]
