"""The worker job that checks an artifact and obtains its encoder's files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from routelings.runner.jobs import Job


@dataclass(frozen=True, kw_only=True)
class ClassifierFiles:
    labels: Sequence[str]
    threshold: float
    encoder_name: str
    encoder_path: Path
    tokenizer_path: Path


@dataclass(frozen=True, kw_only=True)
class LocateClassifierFilesJob(Job[ClassifierFiles]):
    handler = "routelings.lab.deployment.handlers:locate_classifier_files"
    traced = False

    artifact_path: Path
