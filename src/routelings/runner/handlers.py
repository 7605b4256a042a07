"""The worker-side handlers of `RunQueriesJob` and `DownloadModelsJob`."""

import asyncio
import tempfile
from contextlib import chdir, nullcontext

from routelings.models.local.catalog import get_default_encoder
from routelings.models.local.store import defer_downloads, ensure_chat_model_file, ensure_encoder_files
from routelings.models.matcher.encoder_selection import download_encoders
from routelings.runner.case import CaseOptions
from routelings.runner.events import CaseId, EventHandler
from routelings.runner.jobs import (
    REFERENCE_SIDE,
    USER_SIDE,
    DownloadModelsJob,
    JobFailedError,
    NetworkPolicy,
    RunQueriesJob,
    StopAt,
    ValidateProviderJob,
)
from routelings.runner.pipeline import ExecutionPipeline, open_pipeline


async def run_queries(job: RunQueriesJob, emit: EventHandler) -> None:
    options = CaseOptions(emit=emit, stream_tokens=job.stop_at is StopAt.ANSWER)
    # The reference gets its own working directory, or it would write to the learner's audit trail.
    with (
        open_pipeline(job) as pipeline,
        defer_downloads(job.network_policy is NetworkPolicy.DENY),
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) if job.reference else nullcontext(".") as directory,
    ):
        try:
            await _run_conversation(pipeline, job, options, directory)
        except JobFailedError:
            if not pipeline.denied_accesses:  # a file that needs the network to load has no preview, but is valid
                raise


async def _run_conversation(
    pipeline: ExecutionPipeline, job: RunQueriesJob, options: CaseOptions, reference_directory: str
) -> None:
    routers = {USER_SIDE: await pipeline.load_router(job.path, options, source=job.source)}
    routers[USER_SIDE].metadata.validate_options(job.path.name, job.keywords)
    directories = {USER_SIDE: ".", REFERENCE_SIDE: reference_directory}
    if job.reference:
        with chdir(reference_directory):
            routers[REFERENCE_SIDE] = await pipeline.load_router(job.reference, options, side=REFERENCE_SIDE)
    if job.stop_at is StopAt.LOADED:
        return
    histories = {side: list(job.keywords.get("history", ())) for side in routers}
    queries = routers[USER_SIDE].metadata.queries if job.queries is None else job.queries
    await download_encoders([job.settings.model], queries)
    for index, query in enumerate(queries):
        for side, router in routers.items():
            keywords = router.filter_keywords({**job.keywords, "history": list(histories[side])})
            with chdir(directories[side]):
                result = await pipeline.run_case(router, query, options, id=CaseId(side, index), keywords=keywords)
            if result.record.problem and result.record.problem.kind != "error":
                return  # a setup error or a timeout would recur for every query
            histories[side].append(result.record.to_history_turn())


async def download_models(job: DownloadModelsJob, emit: EventHandler) -> None:
    if job.matcher_only:
        await asyncio.to_thread(ensure_encoder_files, get_default_encoder(job.settings.model))
    else:
        await asyncio.to_thread(ensure_chat_model_file, job.settings.model)


async def validate_provider(job: ValidateProviderJob, emit: EventHandler) -> None:
    from routelings.models.providers.clients import create_provider_model

    create_provider_model(job.spec)
