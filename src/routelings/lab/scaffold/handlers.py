"""The worker handlers of `new` and `train` that load a router, or read or train its classifier."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from routelings.classifier.artifact import Artifact, serialize_artifact
from routelings.lab.scaffold.job import (
    ClassifierInfo,
    ReadClassifierJob,
    ReadRouterJob,
    RouterExports,
    TrainedArtifact,
    TrainingProgressed,
    TrainingRequest,
    TrainJob,
)
from routelings.lab.training.options import TrainingOptions
from routelings.models.trained.model import UnusableClassifierError, read_classifier_file
from routelings.runner.events import EventHandler
from routelings.runner.pipeline import open_pipeline

_REQUEST_KEY = "request"


def get_router_exports(module: ModuleType) -> RouterExports:
    path = getattr(module, "CLASSIFIER", None)
    threshold = getattr(module, "THRESHOLD", None)
    routes = getattr(module, "ROUTES", None)
    return RouterExports(
        classifier_path=path if isinstance(path, Path) else None,
        threshold=threshold if isinstance(threshold, int | float) else None,
        routes=tuple(map(str, routes)) if isinstance(routes, Mapping | list | tuple) else (),
    )


async def read_router(job: ReadRouterJob, emit: EventHandler) -> RouterExports:
    with open_pipeline(job) as pipeline:
        return get_router_exports((await pipeline.load_router(job.path)).module)


def describe_artifact(path: Path, artifact: Artifact) -> ClassifierInfo:
    request = artifact.metadata.get(_REQUEST_KEY, {})
    return ClassifierInfo(
        path=path,
        labels=tuple(artifact.labels),
        threshold=artifact.threshold,
        learning_curve=[(point["row_count"], point["accuracy"]) for point in artifact.metadata["learning_curve"]],
        request=TrainingRequest(
            encoder=request.get("encoder"),
            precision=request.get("precision"),
            deleted_routes=tuple(request.get("deleted_routes", ())),
        ),
    )


async def read_classifier(job: ReadClassifierJob, emit: EventHandler) -> ClassifierInfo | None:
    try:
        return describe_artifact(job.classifier, await asyncio.to_thread(read_classifier_file, job.classifier))
    except UnusableClassifierError:
        return None


async def train_artifact(job: TrainJob, emit: EventHandler) -> TrainedArtifact:
    return await asyncio.to_thread(_train_and_serialize, job, emit)


def _train_and_serialize(job: TrainJob, emit: EventHandler) -> TrainedArtifact:
    from routelings.lab.training.train import train_classifier  # scikit-learn is slow to import

    request = job.request
    result = train_classifier(
        job.cases,
        TrainingOptions(target_precision=request.precision, encoder_name=request.encoder),
        lambda progress: emit(TrainingProgressed(progress)),
    )
    document = {"encoder": request.encoder, "precision": request.precision, "deleted_routes": request.deleted_routes}
    artifact = replace(result.artifact, metadata={**result.artifact.metadata, _REQUEST_KEY: document})
    return TrainedArtifact(artifact=serialize_artifact(artifact), labels=tuple(artifact.labels), report=result.report)
