"""Locate local model files, and download them on first use."""

import errno
import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path, PurePosixPath

from routelings.core.errors import SetupError
from routelings.core.files import expand_user_path, quarantine_file
from routelings.models.local import checksum
from routelings.models.local.catalog import CHAT_MODELS, ENCODERS, ENGLISH_ENCODER, EncoderModel, HubModel
from routelings.models.settings import CACHE_DIR_VARIABLE
from routelings.models.specs import GGUF_PREFIX, is_local, parse_hub_spec

ProgressReporter = Callable[[str, int, int], None]

_reporter: ProgressReporter | None = None
_thread_locks: dict[Path, threading.Lock] = {}
_downloading_threads: set[int] = set()
_are_downloads_deferred = ContextVar("are_downloads_deferred", default=False)


def set_progress_reporter(callback: ProgressReporter | None) -> None:
    """Register `callback(label, done_bytes, total_bytes)`, which any downloading thread may call.

    Unless the step fails, the last call for each label has `done_bytes == total_bytes`.
    """
    global _reporter
    _reporter = callback


def get_cache_directory() -> Path:
    if configured := os.environ.get(CACHE_DIR_VARIABLE):
        return expand_user_path(configured)
    from platformdirs import user_cache_path

    return user_cache_path("routelings", appauthor=False)


def ensure_encoder_files(name: str = ENGLISH_ENCODER) -> tuple[Path, Path]:
    """Return the paths of the ONNX encoder `name` and its tokenizer. Blocks to download and convert them if missing."""
    onnx, tokenizer = _ensure_downloaded(ENCODERS[name])
    return onnx, tokenizer


def ensure_chat_model_file(spec: str) -> Path:
    """Return the GGUF path for a local `spec`. Blocks to download and convert the model if it is missing."""
    if model := get_hub_model(spec):
        return _ensure_downloaded(model)[0]
    path = Path(spec.removeprefix(GGUF_PREFIX))
    if not path.is_file():
        raise SetupError(f"There is no model file at {path}.", "Use gguf:PATH or gguf:owner/repo/file.gguf.")
    return path


def get_model_name(spec: str) -> str:
    return CHAT_MODELS[spec].name if spec in CHAT_MODELS else Path(spec.removeprefix(GGUF_PREFIX)).stem


def get_model_identity(spec: str) -> str:
    """Return a cache key component that changes whenever the weights of `spec` change."""
    if spec in CHAT_MODELS:
        return f"{CHAT_MODELS[spec].repo_id}@{CHAT_MODELS[spec].revision}"
    model = get_hub_model(spec)
    try:
        stat = (get_model_paths(model)[0] if model else Path(spec.removeprefix(GGUF_PREFIX))).stat()
    except OSError:
        return spec
    return f"{spec}@{stat.st_size}-{stat.st_mtime_ns}"


def is_chat_model_ready(spec: str) -> bool:
    """Whether `spec` can generate text without a download."""
    model = get_hub_model(spec)
    return model is None or is_downloaded(model)


def is_encoder_ready(name: str = ENGLISH_ENCODER) -> bool:
    return is_downloaded(ENCODERS[name])


@contextmanager
def defer_downloads(is_deferred: bool = True) -> Iterator[None]:
    """Set whether the current context may not download a model that no spec names, as in a preview or a check."""
    with _are_downloads_deferred.set(is_deferred):
        yield


def are_downloads_deferred() -> bool:
    return _are_downloads_deferred.get()


def is_downloading() -> bool:
    """Whether the calling thread is downloading a model."""
    return threading.get_ident() in _downloading_threads


def is_downloaded(model: HubModel) -> bool:
    return all(map(checksum.is_intact, get_model_paths(model)))


def get_hub_model(spec: str) -> HubModel | None:
    """Return the Hugging Face chat model of `spec`, or None for a file path or a provider."""
    if spec in CHAT_MODELS:
        return CHAT_MODELS[spec]
    if is_local(spec) and (repo_and_file := parse_hub_spec(spec)):
        repo_id, filename = repo_and_file
        return HubModel(repo_id=repo_id, revision="main", files=(filename,))
    return None


def get_model_paths(model: HubModel) -> list[Path]:
    directory = get_cache_directory() / "models" / f"{model.repo_id.replace('/', '--')}--{model.revision[:8]}"
    if model.converted_bytes and isinstance(model, EncoderModel):
        return [directory / f"{model.name}-int8.onnx", directory / "tokenizer.json"]
    if model.converted_bytes:
        return [directory / f"{model.name}-Q8_0.gguf"]
    return [directory / "--".join(PurePosixPath(file).parts) for file in model.files]


def _report_progress(label: str, done_bytes: int, total_bytes: int) -> None:
    if _reporter:
        _reporter(label, done_bytes, total_bytes)


def _ensure_downloaded(model: HubModel) -> list[Path]:
    paths = get_model_paths(model)
    if is_downloaded(model):
        return paths
    try:
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        with _thread_locks.setdefault(paths[0], threading.Lock()), _hold_process_lock(model, paths[0]):
            if not is_downloaded(model):
                _download_and_install(model, paths)
    except OSError as error:
        advice = "Free some disk space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Run the command again"
        raise SetupError(
            f"Can't store {model.name} in {get_cache_directory()}: {error.strerror or 'the download was interrupted'}.",
            f"{advice}, or set {CACHE_DIR_VARIABLE} to another directory.",
        ) from error
    return paths


@contextmanager
def _hold_process_lock(model: HubModel, path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(f"{path}.lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        label = f"Waiting for another process to download {model.name}"
        size = model.download_bytes or 1
        _report_progress(label, 0, size)
        lock.acquire()
        _report_progress(label, size, size)
    try:
        yield
    finally:
        lock.release()


def _download_and_install(model: HubModel, paths: list[Path]) -> None:
    from routelings.models.local.download import download_model

    label = f"Downloading {model.name}"
    for path in paths:
        if path.exists() and not checksum.is_intact(path):
            quarantine_file(path)
            label = f"Downloading {model.name} again (its damaged file was quarantined)"
    partial_directory = Path(f"{paths[0]}.partial")
    partial_directory.mkdir(exist_ok=True)
    _downloading_threads.add(threading.get_ident())
    try:
        files = download_model(model, partial_directory, lambda done, total: _report_progress(label, done, total))
    finally:
        _downloading_threads.remove(threading.get_ident())
    if model.converted_bytes:
        files = _convert_model(model, dict(zip(model.files, files, strict=True)), partial_directory / "converted")
    for file, path in zip(files, paths, strict=True):
        checksum.install_with_checksum(file, path)
    shutil.rmtree(partial_directory, ignore_errors=True)


def _convert_model(model: HubModel, sources: dict[str, Path], target: Path) -> list[Path]:
    """Write the quantized weights to `target`, and return the files to install, in `get_model_paths` order."""
    on_progress = partial(_report_progress, f"Preparing {model.name}")
    if isinstance(model, EncoderModel):
        from routelings.models.local.encoder_conversion import convert_to_onnx

        convert_to_onnx(sources, target, on_progress)
        return [target, sources["tokenizer.json"]]
    from routelings.models.local.conversion import convert_to_gguf

    convert_to_gguf(sources, target, model.name, on_progress)
    return [target]
