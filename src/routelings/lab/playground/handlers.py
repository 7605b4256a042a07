"""The worker handler for the playground's job."""

import asyncio
import inspect
from dataclasses import replace

from routelings.lab.playground.interception import PromptEditor
from routelings.lab.playground.jobs import PlaygroundJob, PlaygroundQuery, PlaygroundResult, QueryResult
from routelings.models.local.store import defer_downloads, ensure_encoder_files
from routelings.models.matcher.encoder_selection import download_encoders
from routelings.models.specs import uses_matcher
from routelings.runner.case import CaseOptions
from routelings.runner.events import CaseId, EventHandler, ignore_event
from routelings.runner.jobs import MATCHER_ONLY, NetworkPolicy, StopAt
from routelings.runner.pipeline import ExecutionPipeline, open_pipeline
from routelings.runner.router import LoadedRouter


async def run_tickets(job: PlaygroundJob, emit: EventHandler) -> PlaygroundResult:
    if job.model_override == MATCHER_ONLY and any(map(uses_matcher, (job.settings.model, job.settings.small_model))):
        await asyncio.to_thread(ensure_encoder_files)  # a download must not exceed the router's own timeout
    query_results: list[QueryResult] = []
    with open_pipeline(job) as pipeline, defer_downloads(job.network_policy is NetworkPolicy.DENY):
        router = await pipeline.load_router(job.path, side=job.side)
        queries = () if job.stop_at is StopAt.LOADED else job.queries
        await download_encoders([job.settings.model], [query.text for query in queries])
        for query in queries:
            query_results.append(await _run_ticket(pipeline, router, query, job, emit))
            if (problem := query_results[-1].record.problem) and problem.kind != "error":
                break  # the remaining queries would hit the same timeout or set-up error
    strategy = inspect.signature(router.handle).parameters.get("strategy")
    return PlaygroundResult(
        info=router.metadata,
        default_strategy=strategy.default if strategy and isinstance(strategy.default, str) else None,
        specialists=_find_specialist_labels(router),
        query_results=query_results,
    )


async def _run_ticket(
    pipeline: ExecutionPipeline, router: LoadedRouter, query: PlaygroundQuery, job: PlaygroundJob, emit: EventHandler
) -> QueryResult:
    editor = PromptEditor(job=job, ticket=query.text)
    is_answering = job.stop_at is StopAt.ANSWER
    options = CaseOptions(
        emit=emit if is_answering else ignore_event, stream_tokens=is_answering, on_request=editor.edit_request
    )
    keywords = router.filter_keywords(query.keywords)
    result = await pipeline.run_case(router, query.text, options, id=CaseId(job.side, 0), keywords=keywords)
    if result.denied_access:
        return replace(editor.query_result, record=replace(result.record, problem=None, answer=None), is_blocked=True)
    return replace(editor.query_result, record=result.record)


def _find_specialist_labels(router: LoadedRouter) -> tuple[str, ...]:
    for name in ("specialists", "ROUTES"):
        labels = getattr(router.module, name, None)
        if isinstance(labels, dict | list | tuple) and all(isinstance(label, str) for label in labels):
            return tuple(map(str, labels))
    return ()
