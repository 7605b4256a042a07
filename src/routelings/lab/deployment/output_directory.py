"""Write a package's files. A manifest of digests tells an earlier export's files from the user's."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from routelings.core.errors import SetupError
from routelings.core.files import write_atomically
from routelings.core.store import DamagedContentError, StoredFormat
from routelings.datasets.notes import format_items

MANIFEST_NAME = ".routelings-export.json"


@dataclass(frozen=True, kw_only=True)
class Manifest:
    package_name: str
    release_number: int  # incremented by each export that changes the package
    package_digest: str
    digests: Mapping[str, Sequence[str]]  # by relative path; several while an export is under way


_MANIFEST_FORMAT = StoredFormat[Manifest](
    version=1,
    encode=lambda manifest: {
        "package": manifest.package_name,
        "release": manifest.release_number,
        "digest": manifest.package_digest,
        "files": manifest.digests,
    },
    decode=lambda document: Manifest(
        package_name=document["package"],
        release_number=int(document["release"]),
        package_digest=document["digest"],
        digests={name: list(digests) for name, digests in document["files"].items()},
    ),
)


class ExportConflictError(SetupError):
    """Exporting would replace `paths`, which no export wrote or which were edited since."""

    def __init__(self, paths: Sequence[Path]) -> None:
        super().__init__(
            f"The export would replace your own or edited files: {format_items(list(map(str, paths)))}.",
            "Nothing was written. Name another directory, or move them.",
        )
        self.paths = paths


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_manifest(directory: Path) -> Manifest | None:
    path = directory / MANIFEST_NAME
    if not path.exists():
        return None
    try:
        return _MANIFEST_FORMAT.parse(path.read_bytes(), path)
    except DamagedContentError:
        raise SetupError(f"{path} is damaged.", "Export to an empty directory.") from None


def write_files(directory: Path, files: Mapping[str, bytes], manifest: Manifest, previous: Manifest | None) -> None:
    """Write `files`, and delete the unedited files of `previous` that are not among them.

    Raises `ExportConflictError` before any change. An interrupted call can be repeated.
    """
    previous_digests = previous.digests if previous else {}
    if conflicts := [
        path for name in files if (path := _find_conflict(directory, name, previous_digests.get(name, ())))
    ]:
        raise ExportConflictError(list(dict.fromkeys(conflicts)))
    all_digests = {
        name: [*previous_digests.get(name, ()), *manifest.digests.get(name, ())] for name in (*previous_digests, *files)
    }
    _write_manifest(directory, replace(manifest, digests=all_digests))
    for name, content in files.items():
        write_atomically(directory / name, content)
    for name in previous_digests.keys() - files.keys():
        path = directory / name
        if path.resolve().is_relative_to(directory.resolve()) and _has_digest(path, previous_digests[name]):
            path.unlink()
    _write_manifest(directory, manifest)


def _write_manifest(directory: Path, manifest: Manifest) -> None:
    write_atomically(directory / MANIFEST_NAME, _MANIFEST_FORMAT.serialize(manifest, indent=1))


def _has_digest(path: Path, digests: Sequence[str]) -> bool:
    return path.is_file(follow_symlinks=False) and compute_digest(path.read_bytes()) in digests


def _find_conflict(directory: Path, name: str, previous_digests: Sequence[str]) -> Path | None:
    """Return the file `name` or one of its parents, if writing `name` would replace it."""
    for parent in PurePosixPath(name).parents:
        if (directory / parent).exists(follow_symlinks=False) and not (directory / parent).is_dir():
            return directory / parent
    path = directory / name
    return path if path.exists(follow_symlinks=False) and not _has_digest(path, previous_digests) else None
