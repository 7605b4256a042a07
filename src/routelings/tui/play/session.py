"""The Play screen's state: the open router, its models, the current ticket and the previewer."""

from collections.abc import Callable

from routelings.core.errors import SetupError
from routelings.core.file_watcher import FileWatcher
from routelings.course.workspace import RouterTarget
from routelings.lab.playground.edits import open_edit_store
from routelings.lab.playground.playground import Playground, PlaygroundTurn
from routelings.models.settings import Settings
from routelings.tui.play.model_selection import ModelSelection
from routelings.tui.play.previewer import Previewer
from routelings.tui.shell.mode_screen import TypedAppMixin


class PlaySession:
    def __init__(self, owner: TypedAppMixin, playground: Playground, on_update: Callable[[bool], None]) -> None:
        """`owner` runs the preview workers. `on_update` receives whether the router file was reloaded."""
        self._owner = owner
        self._on_update = on_update
        self.playground = playground
        self.ticket = ""
        self._models = ModelSelection(owner.app.services)
        self.previewer = self._create_previewer()
        self.submitted_turn: PlaygroundTurn | None = None  # replaces the preview until the ticket or the prompt changes
        self.is_quiz_mode = False
        self.guessed_ticket = ""  # the only ticket whose route is visible while `is_quiz_mode`
        self._playgrounds_by_name: dict[str, Playground] = {}
        self._names_to_announce: set[str] = set()  # routers whose restored edits have not been announced
        self._router_watcher: FileWatcher | None = None
        self._env_watcher = FileWatcher(playground.workspace.root / ".env")

    @property
    def settings(self) -> Settings:
        return self._models.settings

    @property
    def is_model_pending(self) -> bool:
        """Whether the reload in progress can still change `settings`."""
        return self._models.depends_on_router and not self.previewer.reload_finished.is_set()

    @property
    def is_route_hidden(self) -> bool:
        is_guessed = bool(self.ticket) and self.guessed_ticket == self.ticket == self.previewer.previewed_text
        return self.is_quiz_mode and not is_guessed

    def select_target(self, target: RouterTarget, *, with_reference: bool) -> None:
        """A router that was open earlier keeps its tickets and edits. Call `load_router` next."""
        playground = Playground(self.playground.workspace, target)
        self.playground = self._playgrounds_by_name.get(playground.name, playground)
        self.playground.runs_reference = with_reference

    def load_router(self) -> None:
        self.previewer.cancel_job()
        if self.playground.name not in self._playgrounds_by_name:
            self._playgrounds_by_name[self.playground.name] = self.playground
            self._names_to_announce.add(self.playground.name)
            self._restore_edits()
        self.submitted_turn = None
        self.guessed_ticket = ""
        self._router_watcher = self.playground.target.create_watcher()
        self._models.update_settings(self.playground)
        self.previewer = self._create_previewer()
        self.previewer.invalidate_results(reload=True)

    def _create_previewer(self) -> Previewer:
        return Previewer(self._owner, self.playground, lambda: self.settings, self._handle_preview_update, self.ticket)

    def _handle_preview_update(self, reloaded: bool) -> None:
        if reloaded:
            previous_settings = self.settings
            self._models.update_settings(self.playground)
            if self._models.error and self._models.depends_on_router:
                self._owner.app.report_error(self._models.error, "Using the workspace's model")
            if self.settings != previous_settings:
                self.invalidate_routes()
        self._on_update(reloaded)

    def refresh_models(self) -> None:
        """Select the models again, and recompute the routes."""
        depended_on_router = self._models.depends_on_router
        self._models.update_settings(self.playground)
        self.invalidate_routes(reload=depended_on_router or self._models.depends_on_router)

    def _restore_edits(self) -> None:
        app = self._owner.app
        playground = self.playground
        try:
            edits_by_router = open_edit_store(playground.workspace, app.services.on_notice).read()
            playground.edits = dict(edits_by_router.get(playground.name, {}))
        except (SetupError, OSError) as error:
            app.report_error(error, "Edited prompts could not be read")

    def announce_restored_edits(self) -> None:
        """Notify the user once per router, after it has loaded."""
        if self.previewer.is_loaded and self.playground.name in self._names_to_announce:
            self._names_to_announce.remove(self.playground.name)
            if self.playground.is_edited:
                message = "Your edited prompt from the last session is in use. F7 shows it, and can revert it."
                self._owner.notify(message, timeout=8)

    def reload_changed_files(self) -> None:
        if self._router_watcher and self._router_watcher.consume_change():
            self.previewer.cancel_job()  # the previous version can be in an infinite loop
            self.invalidate_routes(reload=True)
        if self._env_watcher.consume_change() and not self.playground.target.challenge:
            self.refresh_models()

    def invalidate_routes(self, *, reload: bool = False, include_earlier: bool = True) -> None:
        """Preview the ticket again, and with `include_earlier` the earlier tickets too."""
        self.submitted_turn = None
        self.previewer.invalidate_results(reload=reload, include_earlier=include_earlier)

    def set_ticket(self, ticket: str) -> bool:
        """Return whether `ticket` differs from the current one."""
        if ticket == self.ticket:
            return False
        self.ticket = ticket
        self.submitted_turn = None
        self.previewer.preview_text(ticket)
        return True

    def disable_references(self) -> bool:
        """Return whether any router was set to run beside its reference."""
        playgrounds = [playground for playground in self._playgrounds_by_name.values() if playground.runs_reference]
        for playground in playgrounds:
            playground.runs_reference = False
        return bool(playgrounds)
