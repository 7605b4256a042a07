"""File I/O for the editor: preserves the BOM and line endings, detects conflicts, and stores drafts."""

import codecs
import os
import re
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from routelings.core.files import write_atomically
from routelings.core.store import StoredFormat, VersionedJsonStore
from routelings.core.workspace import WorkspacePaths

# `TextArea` would convert these characters to line breaks.
_UNSUPPORTED_LINE_BREAKS = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")


@dataclass(frozen=True)
class _Draft:
    base_content: bytes  # the file's content that `text` was edited from
    text: str


_DRAFT_FORMAT = StoredFormat[_Draft](
    version=1,
    encode=lambda draft: {"base": draft.base_content.decode("latin-1"), "text": draft.text},
    decode=lambda document: _Draft(str(document["base"]).encode("latin-1", errors="replace"), str(document["text"])),
)


class SaveConflictError(Exception):
    """Saving would overwrite another program's changes."""


class EditedFile:
    """`text` is the content as last read or written, with `\\n` line endings. Methods may raise `OSError`."""

    def __init__(self, workspace: WorkspacePaths, path: Path, on_notice: Callable[[str], None]) -> None:
        self.path = path
        self._workspace = workspace
        self._on_notice = on_notice
        self._draft_stem = f"{path.stem}-{zlib.crc32(os.fsencode(workspace.format_path(path))):08x}"
        # The random suffix prevents two app instances from writing to the same draft file.
        self._draft_store = self._open_draft_store(f"{self._draft_stem}-{os.urandom(4).hex()}.json")
        self._draft_lock = threading.Lock()
        self._set_base_content(b"")
        self.draft_text = self.text  # the text that `write_draft` stores

    def _open_draft_store(self, file_name: str) -> VersionedJsonStore[_Draft, None]:
        return VersionedJsonStore(
            workspace=self._workspace,
            name=f"drafts/{file_name}",
            format=_DRAFT_FORMAT,
            default=None,
            on_notice=self._on_notice,
        )

    def read_disk_content(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None

    def reload_from_disk(self) -> None:
        self._set_base_content(self.read_disk_content() or b"")

    def _set_base_content(self, content: bytes) -> None:
        self._base_content = content
        self._encoding = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
        self._newline = "\r\n" if content.count(b"\r\n") * 2 > content.count(b"\n") else "\n"
        text = content.decode(self._encoding, errors="replace")
        self.read_only_reason = ""  # set if saving would corrupt the file
        if text.encode(self._encoding) != content:
            self.read_only_reason = "it is not UTF-8"
        elif _UNSUPPORTED_LINE_BREAKS.search(text):
            self.read_only_reason = "it contains an unsupported line separator"
        self.text = _UNSUPPORTED_LINE_BREAKS.sub("\ufffd", re.sub(r"\r\n?", "\n", text))

    def has_changed_on_disk(self) -> bool:
        content = self.read_disk_content()
        return content is not None and content != self._base_content

    def encode_text(self, text: str) -> bytes:
        return text.replace("\n", self._newline).encode(self._encoding, errors="replace")

    def save_text(self, text: str, *, overwrite: bool = False) -> None:
        content = self.encode_text(text)
        if not overwrite and self.has_changed_on_disk() and self.read_disk_content() != content:
            raise SaveConflictError
        write_atomically(self.path, content)
        self._set_base_content(content)
        self.save_draft(self.text)

    def save_draft(self, text: str) -> None:
        self.draft_text = text
        self.write_draft()

    def write_draft(self) -> None:
        """Store `draft_text`, or delete the draft if it equals `text`. Thread-safe."""
        with self._draft_lock:
            if self.draft_text == self.text:
                self._draft_store.delete()
            else:
                self._draft_store.overwrite(_Draft(self._base_content, self.draft_text))

    def recover_draft(self) -> str | None:
        """Return the newest draft's text. If the file changed after that draft, `has_changed_on_disk()` is true."""
        own_path = self._draft_store.path
        draft_paths = [path for path in own_path.parent.glob("*.json") if path.name.startswith(self._draft_stem)]
        with suppress(FileNotFoundError):  # another instance has already recovered the draft
            for path in sorted(draft_paths, key=lambda path: path.stat().st_mtime_ns, reverse=True):
                draft = self._open_draft_store(path.name).read()
                if draft and draft.text != self.text:
                    path.replace(own_path)
                    self._base_content = draft.base_content
                    return draft.text
                path.unlink(missing_ok=True)
        return None
