"""A blocking wrapper around one GGUF model that llama.cpp loads into this process."""

import os
import secrets
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic_ai.exceptions import ModelAPIError, ModelContextWindowExceededError
from routelings.core.errors import SetupError
from routelings.models.local.completion import ChatCompletion, CompletionRequest
from routelings.models.local.sentence_filter import SentenceFilter

CONTEXT_TOKENS = 4096
_BATCH_TOKENS = 64  # cancellation takes effect between batches
_MAX_SOCKET_PATH_BYTES = 100


def compute_thread_count() -> int:
    """Small models are limited by memory bandwidth, so hyperthreads and more than eight cores add only contention."""
    core_count = os.cpu_count() or 1
    if sys.platform == "linux":
        core_count = len(os.sched_getaffinity(0))
    return min(core_count, max(4, core_count // 2), 8)


def build_server_parameters(path: Path) -> Any:
    """Configure llama.cpp for no logging, fast start-up and low memory use."""
    # OpenMP threads spin for milliseconds by default, which stalls inference under CPU contention.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    import xllamacpp

    parameters = xllamacpp.CommonParams()
    parameters.model.path = str(path)
    parameters.n_ctx = CONTEXT_TOKENS
    parameters.n_batch = _BATCH_TOKENS
    parameters.n_ubatch = _BATCH_TOKENS
    parameters.cpuparams_batch.n_threads = compute_thread_count()
    # Every token waits for the slowest thread, so one core is left for the terminal and the router.
    parameters.cpuparams.n_threads = max(1, compute_thread_count() - 1)
    parameters.n_parallel = 1
    parameters.n_threads_http = 1
    parameters.cache_ram_mib = 0
    parameters.n_ctx_checkpoints = 0
    parameters.enable_reasoning = 0
    parameters.warmup = False
    parameters.fit_params = False
    parameters.ui = False
    parameters.sse_ping_interval = -1
    parameters.verbosity = -1
    parameters.api_keys = [secrets.token_urlsafe()]
    return parameters


class LlamaRuntime:
    def __init__(self, path: Path, name: str) -> None:
        self._name = name
        parameters = build_server_parameters(path)
        from xllamacpp import Server

        # xllamacpp always opens a listener. A Unix socket that is unlinked immediately accepts no connections.
        # Without Unix sockets, it binds a loopback port that requires the random API key.
        with tempfile.TemporaryDirectory() as directory:
            socket_path = Path(directory, "llama.sock")
            if sys.platform != "win32" and len(bytes(socket_path)) < _MAX_SOCKET_PATH_BYTES:
                parameters.hostnames = [str(socket_path)]
            try:
                _warm_page_cache(path)
                self._server = Server(parameters)
            except (RuntimeError, OSError) as error:
                raise SetupError(
                    f"llama.cpp can't load {path}.",
                    "Check that it is a complete, readable GGUF chat model that fits in memory.",
                ) from error

    def close(self) -> None:
        del self._server

    def generate_completion(
        self, request: CompletionRequest, on_text: Callable[[str], None], is_cancelled: Callable[[], bool]
    ) -> ChatCompletion:
        """Generate a completion, dropping the oldest messages until the prompt fits the context window."""
        system_messages = [message for message in request.messages if message["role"] == "system"]
        turns = request.messages[len(system_messages) :]
        dropped_count = 0
        while True:
            try:
                completion = self._generate_with_prefix_retry(
                    replace(request, messages=system_messages + turns[dropped_count:]), on_text, is_cancelled
                )
                return replace(completion, dropped_message_count=dropped_count)
            except ModelContextWindowExceededError:
                if len(turns) - dropped_count <= 2:
                    raise
                dropped_count += max(2, (len(turns) - dropped_count) // 4 * 2)

    def _generate_with_prefix_retry(
        self, request: CompletionRequest, on_text: Callable[[str], None], is_cancelled: Callable[[], bool]
    ) -> ChatCompletion:
        # Reusing another request's KV cache changes floating-point rounding, which can change the output.
        completion = self._run_inference(request, on_text, is_cancelled, reuse_prompt=False)
        if not request.banned_prefixes:
            return completion
        prefilled_messages = [*request.messages, {"role": "assistant", "content": request.retry_prefill}]
        for messages in (prefilled_messages, request.messages):  # the last attempt accepts a banned prefix
            if not completion.text and not is_cancelled():
                retry_request = replace(request, messages=messages, banned_prefixes=())
                completion = self._run_inference(retry_request, on_text, is_cancelled, reuse_prompt=True)
        return completion

    def _run_inference(
        self,
        request: CompletionRequest,
        on_text: Callable[[str], None],
        is_cancelled: Callable[[], bool],
        *,
        reuse_prompt: bool,
    ) -> ChatCompletion:
        sentence_filter = SentenceFilter(request.banned_prefixes) if request.filter_sentences else None
        text_deltas: list[str] = []
        error: dict[str, Any] = {}
        input_tokens = 0
        output_tokens = 0
        is_truncated = False
        # After a chat template that ends in <think>, llama.cpp reports output as reasoning until </think>. A grammar
        # never lets the model write that tag, so all of its output is the reply.
        reply_fields = ("reasoning_content", "content") if "grammar" in request.options else ("content",)

        def emit_text(text: str) -> None:
            if text:
                text_deltas.append(text)
                on_text(text)

        def handle_chunk(chunk: dict[str, Any]) -> bool:
            nonlocal input_tokens, output_tokens, is_truncated
            error.update(chunk.get("error", {}))
            output_tokens = chunk.get("timings", {}).get("predicted_n", output_tokens)
            input_tokens = chunk.get("prompt_progress", {}).get("total", input_tokens)
            if input_tokens + min(request.options["max_tokens"], CONTEXT_TOKENS // 8) > CONTEXT_TOKENS:
                error["n_prompt_tokens"] = input_tokens
            for choice in chunk.get("choices", ()):
                is_truncated = choice["finish_reason"] == "length"
                text = "".join(choice["delta"].get(field) or "" for field in reply_fields)
                past_soft_limit = output_tokens >= (request.soft_token_limit or CONTEXT_TOKENS)
                emit_text(sentence_filter.feed_text(text, past_soft_limit=past_soft_limit) if sentence_filter else text)
            return bool(error or is_cancelled() or (sentence_filter and sentence_filter.is_finished))

        server_options = {
            "stream": True,
            "return_progress": True,
            "timings_per_token": True,
            "cache_prompt": reuse_prompt,
        }
        self._server.handle_chat_completions(
            server_options | request.options | {"messages": request.messages}, handle_chunk
        )
        if prompt_tokens := error.get("n_prompt_tokens"):
            raise ModelContextWindowExceededError(
                self._name,
                f"The prompt has {prompt_tokens} tokens; the context window is {CONTEXT_TOKENS}, reply included.",
            )
        if error:
            raise ModelAPIError(self._name, str(error.get("message")))
        if sentence_filter:
            emit_text(sentence_filter.flush_buffer(is_truncated=is_truncated))
        return ChatCompletion(
            text="".join(text_deltas),
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            finish_reason="length" if is_truncated else "stop",
        )


def _warm_page_cache(path: Path) -> None:
    """Read the file before llama.cpp loads it: loading holds the GIL, and this read does not."""
    block = bytearray(1 << 20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(block):
            pass
