"""The dependencies that screens share: workspace, model settings, progress store and workers."""

from collections.abc import Callable
from functools import cached_property

from routelings.core.file_watcher import FileWatcher
from routelings.course.progress import ProgressStore
from routelings.course.workspace import Workspace
from routelings.models.settings import Settings, load_settings
from routelings.runner.worker import WorkerClient


class AppServices:
    """Has two workers, so that a batch job never blocks a check or a preview."""

    def __init__(
        self,
        workspace: Workspace,
        interactive_worker: WorkerClient,
        *,
        batch_worker: WorkerClient | None = None,
        model: str | None = None,
        small_model: str | None = None,
    ) -> None:
        self.workspace = workspace
        self.interactive_worker = interactive_worker  # checks, previews and loading a file
        self.on_notice: Callable[[str], None] = print
        self.progress = ProgressStore(workspace, lambda notice: self.on_notice(notice))
        self._injected_batch_worker = batch_worker
        self._env_watcher = FileWatcher(workspace.root / ".env")
        self.select_models(model, small_model)

    @cached_property
    def batch_worker(self) -> WorkerClient:
        """The worker for text generation, downloads and dataset runs. Started on first access."""
        return self._injected_batch_worker or WorkerClient()

    def get_blocking_thread_id(self) -> int | None:
        """Return the thread whose batch job is running while another job is queued. Never starts the worker."""
        return self.batch_worker.get_blocking_thread_id() if "batch_worker" in vars(self) else None

    def select_models(self, model: str | None, small_model: str | None) -> None:
        """Reload the settings; None uses the value in .env. On `SetupError`, the settings are unchanged."""
        self.settings: Settings = load_settings(self.workspace.root, model=model, small_model=small_model)
        self.model_overrides = model, small_model

    def reload_env_file_if_changed(self) -> None:
        """Reload the settings if .env has changed since the last call. Raises `SetupError`."""
        if self._env_watcher.consume_change():
            self.select_models(*self.model_overrides)

    def close(self) -> None:
        if "batch_worker" in vars(self) and not self._injected_batch_worker:
            self.batch_worker.close()
