"""Prompt edits. They are applied to model requests, so they work on generated prompts and change no file."""

from collections.abc import Callable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from routelings.core.store import Document, StoredFormat, VersionedJsonStore
from routelings.core.workspace import WorkspacePaths

# The first query sent to a router. Its position in the recorded prompts shows where the ticket is inserted.
TICKET_PLACEHOLDER = "{ticket}"


class PromptEdit(NamedTuple):
    original: str
    text: str

    def apply_to_prompt(self, prompt: str, ticket: str = TICKET_PLACEHOLDER) -> str | None:
        """Return `prompt` with this edit applied, or None if the edited lines are no longer in it."""
        original, text = (
            value.replace(TICKET_PLACEHOLDER, ticket) if TICKET_PLACEHOLDER in self.original else value
            for value in self
        )
        if prompt in (original, self.original):
            return text if prompt == original else self.text
        original_lines = original.split("\n")
        edited_lines = text.split("\n")
        lines = prompt.split("\n")
        line_map = {-1: -1, len(original_lines): len(lines)}
        for start, prompt_start, length in SequenceMatcher(None, original_lines, lines).get_matching_blocks():
            line_map.update((start + offset, prompt_start + offset) for offset in range(length))
        opcodes = SequenceMatcher(None, original_lines, edited_lines).get_opcodes()
        for kind, start, end, new_start, new_end in reversed(opcodes):
            if kind == "equal":
                continue
            is_insertion = start == end  # an insertion requires both adjacent lines to match
            required_rows = range(start - 1, end + 1) if is_insertion else range(start, end)
            if required_rows[0] not in line_map:
                return None
            shift = line_map[required_rows[0]] - required_rows[0]
            if any(line_map.get(row) != row + shift for row in required_rows):
                return None
            lines[start + shift : end + shift] = edited_lines[new_start:new_end]
        return "\n".join(lines)


EditsByPart = Mapping[str, Sequence[PromptEdit]]  # by the name of the prompt's part, newest first


def apply_edits(prompt: str, edits: Sequence[PromptEdit], ticket: str = TICKET_PLACEHOLDER) -> str:
    """Apply the first of `edits` that does not conflict with `prompt`."""
    return next((text for edit in edits if (text := edit.apply_to_prompt(prompt, ticket)) is not None), prompt)


def find_conflicting_edits(prompt: str, edits: Sequence[PromptEdit]) -> list[PromptEdit]:
    """Return the edits that no longer apply to `prompt`, except those whose text already equals it."""
    return [edit for edit in edits if edit.apply_to_prompt(prompt) is None and edit.text.strip() != prompt.strip()]


type EditStore = VersionedJsonStore[dict[str, EditsByPart], dict[str, EditsByPart]]


def _encode_edits(edits_by_router: dict[str, EditsByPart]) -> Document:
    routers = {
        router: {part: [[edit.original, edit.text] for edit in edits] for part, edits in parts.items()}
        for router, parts in edits_by_router.items()
    }
    return {"routers": routers}


def _decode_edits(document: Document) -> dict[str, EditsByPart]:
    return {
        router: {
            part: [PromptEdit(str(original), str(text)) for original, text in edits] for part, edits in parts.items()
        }
        for router, parts in document.get("routers", {}).items()
    }


_FORMAT = StoredFormat(version=1, encode=_encode_edits, decode=_decode_edits)


def open_edit_store(workspace: WorkspacePaths, on_notice: Callable[[str], None]) -> EditStore:
    """Return the store of every router's edits, keyed by the router's display path."""
    return VersionedJsonStore(
        workspace=workspace, name="edited-prompts.json", format=_FORMAT, default={}, on_notice=on_notice
    )
