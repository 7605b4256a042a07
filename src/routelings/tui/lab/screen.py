"""The Lab screen: its four pages and the navigation between them."""

import pkgutil
from typing import TYPE_CHECKING, ClassVar, NamedTuple, cast

from routelings.tui.lab.base_page import LabPage
from routelings.tui.lab.bindings import COMMAND_BINDINGS
from routelings.tui.lab.eval_page import EvalPage
from routelings.tui.shell.mode_screen import ModeScreen
from routelings.tui.shell.modes import LAB
from routelings.tui.shell.tabs import Tab, TabBar
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

if TYPE_CHECKING:
    from routelings.tui.lab.new_page import NewPage
    from routelings.tui.play.screen import PlayScreen


class _PageInfo(NamedTuple):
    key: str
    question: str


_PAGES = {
    "eval": _PageInfo("1", "How often is it right?"),
    "bench": _PageInfo("2", "Is routing worth its cost?"),
    "new": _PageInfo("3", "A router for your own tickets"),
    "log": _PageInfo("4", "What did the routers decide?"),
}


class LabScreen(ModeScreen):
    MODE = LAB
    HELP_TEXT = (
        "`1` scores a router on labelled cases, `2` compares ways of answering, `3` writes a router from your own "
        "tickets and `4` lists past decisions. Nothing runs until you say so, and a paid model asks first."
    )
    AUTO_FOCUS = "Button.-run"
    WIDE_ONLY_KEYS = ("ctrl+s",)
    BINDINGS: ClassVar[list[BindingType]] = [
        *COMMAND_BINDINGS,
        *(
            Binding(page.key, f"open_page('{name}')", name.title(), False, tooltip=f"{name.title()}: {page.question}")
            for name, page in _PAGES.items()
        ),
        Binding("escape", "navigate_back", "Back", False, tooltip="Clear the filter, or go back to the report"),
    ]
    DEFAULT_CSS = """
    LabScreen {
        #tabs { padding-left: 1; }
        #pages { height: 1fr; }
        &.-tall #tabs { margin: 1 0; }
        &.-tall LabPage > CommandToolbar { margin-bottom: 1; }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self.eval_page = EvalPage()
        self.active_page: LabPage = self.eval_page
        self.pages: dict[str, LabPage] = {"eval": self.eval_page}  # the others are created when first opened

    def compose_body(self) -> ComposeResult:
        tabs = [Tab(f"{page.key} {name.title()}", f"screen.open_page('{name}')") for name, page in _PAGES.items()]
        yield TabBar(tabs, 0, active_style="$accent bold underline", id="tabs")
        yield Vertical(self.eval_page, id="pages")

    def on_mount(self) -> None:
        self._activate_tab("eval")

    def on_screen_resume(self) -> None:
        self.active_page.handle_activation()

    def _activate_tab(self, name: str) -> None:
        self.set_heading(_PAGES[name].question)
        self.query_one("#tabs", TabBar).activate_tab(list(_PAGES).index(name))

    async def action_open_page(self, name: str) -> None:
        if name not in self.pages:
            self.pages[name] = pkgutil.resolve_name(f"routelings.tui.lab.{name}_page:{name.title()}Page")()
            self.pages[name].display = False
            await self.query_one("#pages").mount(self.pages[name])
        self.active_page = self.pages[name]
        for page in self.pages.values():
            page.display = page is self.active_page
        self._activate_tab(name)
        self.active_page.focus_default_widget()
        self.active_page.handle_activation()
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "run_command" or self.active_page.is_command_enabled(str(parameters[0]))

    def action_run_command(self, name: str) -> None:
        self.active_page.run_command(name)

    def action_navigate_back(self) -> None:
        self.active_page.navigate_back()

    def action_show_tab(self, tab_index: int) -> None:
        self.active_page.show_tab(tab_index)

    def handle_model_change(self) -> None:
        for page in self.pages.values():
            if page.is_resumable and not page.is_busy:  # the partial results belong to the previous model
                page.progress = None
                page.show_status("")
                page.update_toolbars()

    def cancel_running_job(self) -> bool:
        return self.active_page.cancel_operation() or any(page.cancel_operation() for page in self.pages.values())

    async def action_evaluate_new_router(self) -> None:
        if self.eval_page.is_busy:
            self.notify("Eval is still running. Wait for it, or stop it there.")
            return
        self.eval_page.set_target(cast("NewPage", self.active_page).target, None)
        await self.action_open_page("eval")
        self.eval_page.run_command("run")

    async def action_open_in_play(self) -> None:
        target = cast("NewPage | EvalPage", self.active_page).target
        await self.app.switch_mode("play")
        cast("PlayScreen", self.app.screen).open_target(target)
