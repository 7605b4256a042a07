"""Resumable model downloads from Hugging Face."""

import errno
import hashlib
import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

import httpx2
from huggingface_hub import HfFileMetadata, constants, errors, get_hf_file_metadata, hf_hub_url
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers, tqdm  # type: ignore[attr-defined]
from routelings.core.errors import SetupError
from routelings.models.local.catalog import HubModel
from routelings.models.proxies import check_proxy_variables
from routelings.models.settings import MAX_TIMEOUT_SECONDS

ProgressCallback = Callable[[int, int], None]

logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # keep its retry warnings out of router output


def download_model(model: HubModel, directory: Path, on_progress: ProgressCallback) -> list[Path]:
    """Download `model.files` into `directory`, and return their paths in order. The caller holds the model's lock."""
    check_proxy_variables()
    try:
        urls = [hf_hub_url(model.repo_id, file, revision=model.revision) for file in model.files]
        timeout = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
        file_metadata = [get_hf_file_metadata(url, timeout=timeout) for url in urls]
        # The checksum in the name keeps a resumed download from joining two versions of a file.
        paths = [
            directory / f"{hashlib.sha256(f'{metadata.etag}'.encode()).hexdigest()[:12]}-{PurePosixPath(file).name}"
            for file, metadata in zip(model.files, file_metadata, strict=True)
        ]
        total_bytes = sum(metadata.size or 0 for metadata in file_metadata)
        downloaded_bytes = sum(path.stat().st_size for path in paths if path.exists())
        if shutil.disk_usage(directory).free < total_bytes - downloaded_bytes + model.converted_bytes:
            raise OSError(errno.ENOSPC, f"the download needs {(total_bytes + model.converted_bytes) / 1e6:.0f} MB free")

        def report_bytes(byte_count: int) -> None:
            nonlocal downloaded_bytes
            downloaded_bytes += byte_count
            on_progress(min(downloaded_bytes, total_bytes), total_bytes)

        report_bytes(0)
        for url, metadata, path in zip(urls, file_metadata, paths, strict=True):
            _download_file(url, metadata, path, report_bytes)
    except (httpx2.HTTPError, errors.OfflineModeIsEnabled, errors.FileMetadataError, errors.HFValidationError) as error:
        raise _build_download_error(error, model) from error
    return paths


def _download_file(url: str, metadata: HfFileMetadata, path: Path, on_bytes: Callable[[int], None]) -> None:
    class ProgressAdapter(tqdm):
        def __init__(self, **_: Any) -> None:
            self.disable = True

        def update(self, n: float | None = 1) -> None:
            on_bytes(int(n or 0))

    if path.exists() and path.stat().st_size > (metadata.size or 0):
        path.unlink()
    # hf_hub_download does not resume, and retries for about 30 s when the network is down.
    with path.open("ab") as file:
        http_get(
            url,
            file,
            resume_size=file.tell(),
            expected_size=metadata.size,
            headers=build_hf_headers(),
            tqdm_class=ProgressAdapter,
        )
        file.flush()
        os.fsync(file.fileno())
    if not _matches_etag(path, metadata.etag or ""):
        path.unlink()
        raise SetupError(f"{PurePosixPath(url).name} failed checksum verification.", "Run the command again to retry.")


def _matches_etag(path: Path, etag: str) -> bool:
    """The Hub's ETag is the SHA-256 of a large file, and the git object id of a small one."""
    if len(etag) not in (40, 64):
        return True
    digest = hashlib.sha256() if len(etag) == 64 else hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest() == etag


def _build_download_error(error: Exception, model: HubModel) -> SetupError:
    prefix = f"Can't download {model.repo_id}"
    if isinstance(error, errors.OfflineModeIsEnabled):
        return SetupError(f"{prefix}: HF_HUB_OFFLINE is set.", "Unset it for one run; the files are then cached.")
    if isinstance(error, errors.GatedRepoError):
        return SetupError(f"{prefix}: it is gated.", "Accept its terms on Hugging Face and put HF_TOKEN in .env.")
    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
    if model.revision == "main" and (status in (401, 403, 404) or isinstance(error, errors.HFValidationError)):
        return SetupError(
            f"{model.repo_id}/{model.files[0]} was not found on disk or on Hugging Face.",
            "Check the spelling: gguf:PATH or gguf:owner/repo/file.gguf. A private repository needs HF_TOKEN.",
        )
    if status:
        fix = "Renew or remove HF_TOKEN." if status == 401 else "Run the command again in a few minutes."
        return SetupError(f"{prefix}: Hugging Face returned status {status}.", fix)
    return SetupError(
        f"{prefix}: no connection to {httpx2.URL(constants.ENDPOINT).host}.",
        "Check your network or proxy and run the command again; the download will resume.",
    )
