"""Export a trained router's classifier."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from routelings.core.errors import SetupError
from routelings.lab.deployment.job import ClassifierFiles, LocateClassifierFilesJob
from routelings.lab.deployment.package import ExportedPackage, get_package_name, write_package
from routelings.lab.scaffold.router_info import read_router_info
from routelings.models.settings import Settings
from routelings.models.trained.mismatch import describe_route_mismatch
from routelings.runner.jobs import Job


def export_router(router: Path, directory: Path, root: Path, run_job: Callable[[Job[Any]], Any]) -> ExportedPackage:
    """Write the package to `directory`. `run_job` submits a job to the worker and returns its result."""
    if router.suffix != ".py" or not router.is_file():
        raise SetupError(f"There is no router file {router}.", "Name a file that `routelings new` wrote.")
    name = get_package_name(router)
    if directory.resolve() == router.resolve().parent:
        cause = f"In the router's own directory, the package {name} would hide {router.name}."
        raise SetupError(cause, f"Name another directory, such as {name}-package.")
    info = read_router_info(router, root, run_job)
    if info.classifier_path is None:
        raise SetupError(
            f"{router} has no trained classifier.",
            "`routelings new NAME --from DATA` trains one. To deploy a router that only prompts an LLM, "
            "write it with --standalone.",
        )
    classifier: ClassifierFiles = run_job(
        LocateClassifierFilesJob(root=root, settings=Settings(), artifact_path=info.classifier_path)
    )
    if mismatch := describe_route_mismatch(info.classifier_path, classifier.labels, info.routes):
        raise SetupError(mismatch)
    threshold = classifier.threshold if info.threshold is None else info.threshold
    if not math.isfinite(threshold):
        raise SetupError(f"THRESHOLD in {router} is {threshold}.", "Give a number from 0 to 1.")
    return write_package(name, directory, info.classifier_path, classifier, threshold)
