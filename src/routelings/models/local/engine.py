"""Run local inference off the event loop, one cancellable request at a time, in FIFO order per model."""

import asyncio
import atexit
import threading
from collections import OrderedDict
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache, partial
from pathlib import Path
from queue import SimpleQueue

from routelings.models.local import cache as completion_cache
from routelings.models.local import store
from routelings.models.local.completion import ChatCompletion, CompletionRequest
from routelings.models.local.llama import LlamaRuntime

MAX_LOADED_MODELS = 2  # the main model and the small one

# Loading a large model holds the GIL for many seconds. The worker replaces this hook to suspend its timeout.
model_load_context: Callable[[], AbstractContextManager[None]] = nullcontext

_inference_lock = threading.Lock()  # concurrent inference would compete for the same cores
_exiting = threading.Event()
_loaded_models: OrderedDict[str, LlamaRuntime] = OrderedDict()


async def stream_completion(spec: str, request: CompletionRequest) -> AsyncGenerator[str | ChatCompletion]:
    """Yield text deltas, then the `ChatCompletion`. Closing the generator cancels inference."""
    entry_path = completion_cache.get_entry_path(store.get_model_identity(spec), request)
    if cached := _load_nonempty_completion(entry_path):
        yield cached.text
        yield cached
        return
    loop = asyncio.get_running_loop()
    results: asyncio.Queue[str | ChatCompletion | Exception] = asyncio.Queue()
    consumer_closed = threading.Event()

    def send_item(item: str | ChatCompletion | Exception) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(results.put_nowait, item)

    def is_cancelled() -> bool:
        return consumer_closed.is_set() or _exiting.is_set() or loop.is_closed()

    _get_job_queue(spec).put(partial(_run_completion, spec, request, entry_path, send_item, is_cancelled))
    try:
        while isinstance(item := await results.get(), str):
            yield item
        if isinstance(item, Exception):
            raise item
        yield item
    finally:
        consumer_closed.set()


def _load_nonempty_completion(entry_path: Path | None) -> ChatCompletion | None:
    """Treat an empty cached completion as a miss, since it is a failed generation."""
    completion = completion_cache.load_completion(entry_path)
    return completion if completion and completion.text else None


def _run_completion(
    spec: str,
    request: CompletionRequest,
    entry_path: Path | None,
    send_item: Callable[[str | ChatCompletion | Exception], None],
    is_cancelled: Callable[[], bool],
) -> None:
    try:
        if is_cancelled():
            return
        if cached := _load_nonempty_completion(entry_path):  # an identical request was earlier in the queue
            send_item(cached.text)
            send_item(cached)
            return
        path = store.ensure_chat_model_file(spec)
        with _inference_lock:
            if is_cancelled():
                return
            completion = _load_model(spec, path).generate_completion(request, send_item, is_cancelled)
        if not is_cancelled():
            completion_cache.save_completion(entry_path, completion)
            send_item(completion)
    except Exception as error:
        send_item(error)


def _load_model(spec: str, path: Path) -> LlamaRuntime:
    identity = store.get_model_identity(spec)
    if identity not in _loaded_models:
        if len(_loaded_models) == MAX_LOADED_MODELS:
            _loaded_models.popitem(last=False)[1].close()
        with model_load_context():
            _loaded_models[identity] = LlamaRuntime(path, store.get_model_name(spec))
    _loaded_models.move_to_end(identity)
    return _loaded_models[identity]


@cache
def _get_job_queue(spec: str) -> SimpleQueue[Callable[[], None]]:
    """Start one daemon thread per model, so that a download blocks neither other models nor process exit."""
    jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def process_jobs() -> None:
        while True:
            jobs.get()()

    threading.Thread(target=process_jobs, name=f"model {spec}", daemon=True).start()
    return jobs


@atexit.register
def _close_models() -> None:
    """llama.cpp aborts the process if the interpreter exits during its callback or while its threads run."""
    _exiting.set()
    with _inference_lock:
        while _loaded_models:
            _loaded_models.popitem()[1].close()
