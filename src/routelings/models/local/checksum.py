"""A checksum record beside each model file, which detects damage without hashing the file on every start."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from routelings.core.files import write_atomically
from routelings.core.store import DamagedContentError, NewerFormatError, StoredFormat


@dataclass(frozen=True, kw_only=True)
class _ChecksumRecord:
    size: int
    mtime_ns: int
    sha256: str


_FORMAT = StoredFormat[_ChecksumRecord](
    version=1,
    encode=lambda record: {"size": record.size, "modified": record.mtime_ns, "sha256": record.sha256},
    decode=lambda document: _ChecksumRecord(
        size=document["size"], mtime_ns=document["modified"], sha256=document["sha256"]
    ),
)


def install_with_checksum(source: Path, target: Path) -> None:
    """Record the checksum of `source`, then move it to `target`, so that `target` never exists without a checksum."""
    stat = source.stat()
    record = _ChecksumRecord(size=stat.st_size, mtime_ns=stat.st_mtime_ns, sha256=_compute_sha256(source))
    write_atomically(_get_record_path(target), _FORMAT.serialize(record))
    source.replace(target)


def is_intact(path: Path) -> bool:
    """Compare `path` with its record. The file is hashed only if its modification time differs."""
    record_path = _get_record_path(path)
    with suppress(OSError, DamagedContentError, NewerFormatError):
        record = _FORMAT.parse(record_path.read_bytes(), record_path)
        stat = path.stat()
        if stat.st_size == record.size:
            return stat.st_mtime_ns == record.mtime_ns or _compute_sha256(path) == record.sha256
    return False


def _get_record_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.seal")


def _compute_sha256(path: Path) -> str:
    import hashlib

    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
