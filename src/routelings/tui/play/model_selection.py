"""Select the open router's models: --model or F9, else a set ROUTER_MODEL variable, else the workspace's."""

from routelings.core.errors import SetupError
from routelings.lab.playground.playground import Playground
from routelings.models.settings import ROUTER_MODEL_VARIABLE, Settings, is_router_model_set, load_settings
from routelings.models.specs import normalize_spec
from routelings.tui.shell.services import AppServices


class ModelSelection:
    """A standalone file's model applies to that router only: `services.settings` is never changed."""

    def __init__(self, services: AppServices) -> None:
        self._services = services
        self._router_settings: Settings | None = None
        self.depends_on_router = False  # whether the file must be loaded before `settings` is final
        self.error: SetupError | None = None  # why the last update fell back to the workspace's models

    @property
    def settings(self) -> Settings:
        return self._router_settings or self._services.settings

    def update_settings(self, playground: Playground) -> None:
        """Call this after a change to the router, to .env or to the model overrides."""
        self._router_settings = None
        self.depends_on_router = False
        self.error = None
        model_override, small_model_override = self._services.model_overrides
        if model_override or playground.target.challenge:
            return
        root = playground.workspace.root
        declared_model = playground.info.declared_model
        try:
            self.depends_on_router = is_router_model_set(root)
            if self.depends_on_router and declared_model is not None:
                spec = normalize_spec(declared_model, root, ROUTER_MODEL_VARIABLE)
                self._router_settings = load_settings(root, model=spec, small_model=small_model_override)
        except SetupError as error:
            self.error = error
