"""The worker handler that runs a batch of queries through a router."""

import asyncio
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from pydantic_ai import Agent
from routelings.core.errors import SetupError
from routelings.core.redaction import create_redactor
from routelings.lab.experiments.concurrency import get_invalidating_error, schedule_tasks
from routelings.lab.experiments.jobs import RunTasksJob
from routelings.lab.experiments.request_observer import RequestObserver
from routelings.lab.experiments.task import BatchTask
from routelings.models.current import get_model
from routelings.models.local import store
from routelings.models.local.cache import bypass_completion_cache
from routelings.models.matcher.encoder import clear_embedding_cache, preload_encoder
from routelings.models.matcher.encoder_selection import download_encoders
from routelings.models.specs import get_trained_path, is_local, uses_matcher
from routelings.models.trained.model import open_classifier
from routelings.runner.case import CaseOptions, RequestHook
from routelings.runner.events import EventHandler
from routelings.runner.jobs import FreeTextPolicy, JobFailedError, StopAt
from routelings.runner.outcome import CaseOutcome
from routelings.runner.pipeline import CaseResult, ExecutionPipeline, open_pipeline
from routelings.runner.router import LoadedRouter, accepts_history

MAX_CONSECUTIVE_TIMEOUTS = 3


class TaskRunner:
    """Runs each task through its variant's handler."""

    def __init__(
        self, pipeline: ExecutionPipeline, router: LoadedRouter, options: CaseOptions, *, compares_variants: bool
    ) -> None:
        self._pipeline = pipeline
        self._router = router
        self._options = options
        self.handlers: dict[str | None, Callable[..., Any]] = {None: router.handle}
        self.handle_name = "handle"
        if (pipeline.job.stop_at is StopAt.ANSWER or compares_variants) and router.metadata.variants:
            variants = router.module.VARIANTS
            if not isinstance(variants, dict) or not all(map(callable, variants.values())):
                raise SetupError("VARIANTS is not a dict of functions.", 'Write it as VARIANTS = {"a name": handle}.')
            self.handlers = {str(name): handler for name, handler in variants.items()}
            if compares_variants:
                self.handle_name = next((str(name) for name in variants if variants[name] is router.handle), "handle")
                self.handlers.pop(self.handle_name, None)
                self.handlers = {None: router.handle, **self.handlers}
        self._variants_with_history = {name for name, handler in self.handlers.items() if accepts_history(handler)}

    async def run_task(self, task: BatchTask, on_request: RequestHook) -> CaseResult:
        keywords = {"history": list(task.history)} if task.variant in self._variants_with_history else {}
        handler = self.handlers[task.variant]
        options = replace(self._options, on_request=on_request)
        return await self._pipeline.run_case(self._router, task.text, options, keywords=keywords, handle=handler)


async def _preload_models(job: RunTasksJob) -> None:
    """A download or a first load must neither be timed nor exceed the router's own timeout."""
    if any(map(uses_matcher, job.metadata.specs)):
        await asyncio.to_thread(preload_encoder)
    queries = [task.text for task in job.tasks]
    previous_queries = [query for task in job.tasks for query, _, _ in task.history[-1:]]
    await download_encoders(job.metadata.matcher_specs, {*job.metadata.matcher_prompts, *queries, *previous_queries})
    for path in filter(None, map(get_trained_path, job.metadata.specs)):
        await asyncio.to_thread(open_classifier, path)
    needs_text = job.stop_at is StopAt.ANSWER or job.free_text_policy is FreeTextPolicy.BEFORE_ROUTE
    requests = [
        request
        for variant in job.metadata.requests.values()
        for request in variant
        if is_local(request.spec) and not get_trained_path(request.spec)
    ]
    for spec in {request.spec for request in requests if request.is_free_text or not uses_matcher(request.spec)}:
        if needs_text or not uses_matcher(spec):
            await asyncio.to_thread(store.ensure_chat_model_file, spec)
            await Agent(get_model(spec)).run("Hello", model_settings={"max_tokens": 1})


async def _warm_up_classifiers(job: RunTasksJob, router: LoadedRouter, runner: TaskRunner) -> None:
    """The matcher parses each prompt once, which must not count towards the first ticket's latency."""
    pipeline = ExecutionPipeline(replace(job, stop_at=StopAt.FIRST_ROUTE, free_text_policy=FreeTextPolicy.NEVER))
    with pipeline.deny_network():
        for variant, handler in runner.handlers.items():
            if any(
                uses_matcher(request.spec) and not request.is_free_text for request in job.metadata.requests[variant]
            ):
                await pipeline.run_case(router, "Hello", handle=handler)


async def run_tasks(job: RunTasksJob, emit: EventHandler) -> None:
    job = replace(job, free_text_policy=job.metadata.free_text_policy)
    is_timed = job.stop_at is StopAt.ANSWER or job.compares_variants
    consecutive_timeouts = 0

    async def run_attempt(task: BatchTask) -> tuple[CaseOutcome, Exception | None]:
        nonlocal consecutive_timeouts
        if is_timed:
            clear_embedding_cache()  # otherwise later variants would get the ticket's embedding from the cache
        observer = RequestObserver(text=task.text, redact_text=redact_text, is_scored=job.is_scored, is_timed=is_timed)
        result = await runner.run_task(task, observer.handle_request)
        problem = result.record.problem
        consecutive_timeouts = consecutive_timeouts + 1 if problem and problem.kind == "runaway" else 0
        if problem and consecutive_timeouts > MAX_CONSECUTIVE_TIMEOUTS:
            raise JobFailedError(replace(problem, kind="error"))
        outcome = replace(result.to_outcome(), used_llm=observer.used_llm, is_out_of_fold=observer.is_out_of_fold)
        return replace(outcome, cost=None) if job.metadata.uses_network else outcome, get_invalidating_error(result)

    with open_pipeline(job) as pipeline, bypass_completion_cache() if is_timed else nullcontext():
        router = await pipeline.load_router(job.path)
        runner = TaskRunner(
            pipeline, router, CaseOptions(known_labels=job.labels), compares_variants=job.compares_variants
        )
        redact_text = create_redactor()
        await _preload_models(job)
        if is_timed:
            await _warm_up_classifiers(job, router, runner)
        await schedule_tasks(job, run_attempt, emit)
