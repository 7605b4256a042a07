"""The worker-side handler of `LocateClassifierFilesJob`."""

import asyncio

from routelings.lab.deployment.job import ClassifierFiles, LocateClassifierFilesJob
from routelings.models.local.store import ensure_encoder_files
from routelings.models.trained.model import open_classifier
from routelings.runner.events import EventHandler


async def locate_classifier_files(job: LocateClassifierFilesJob, emit: EventHandler) -> ClassifierFiles:
    """Load the classifier too, so that a damaged file fails here and not in the user's service."""
    artifact = (await asyncio.to_thread(open_classifier, job.artifact_path)).artifact
    encoder_path, tokenizer_path = await asyncio.to_thread(ensure_encoder_files, artifact.encoder_name)
    return ClassifierFiles(
        labels=artifact.labels,
        threshold=artifact.threshold,
        encoder_name=artifact.encoder_name,
        encoder_path=encoder_path,
        tokenizer_path=tokenizer_path,
    )
