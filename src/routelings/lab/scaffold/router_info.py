"""Read a router file's exports by loading it in the worker."""

from collections.abc import Callable
from pathlib import Path

from routelings.lab.scaffold.job import ReadRouterJob, RouterExports
from routelings.models.settings import Settings


def read_router_info(path: Path, root: Path, run_job: Callable[[ReadRouterJob], RouterExports]) -> RouterExports:
    """Raises `JobFailedError` if the file does not load without the network."""
    return run_job(ReadRouterJob(root=root, settings=Settings(), path=path.absolute()))
