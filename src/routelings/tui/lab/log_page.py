"""The Log page: filter and export the decision log."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from routelings.core.errors import SetupError
from routelings.core.text import format_count, truncate_to_line
from routelings.lab.decision_log.decision import Decision, DecisionFilter
from routelings.lab.decision_log.store import export_decisions, get_log_path, read_log
from routelings.runner.events import ABSTAIN_LABEL
from routelings.tui.lab.base_page import LabPage
from routelings.tui.play.picker_dialog import PickerDialog
from routelings.views.lab_intros import LOG_INTRO, render_intro
from routelings.views.log_listings import build_decisions_listing, render_decision_counts
from textual import work

_ANY = "(any)"
_MAX_AGES = {"an hour": timedelta(hours=1), "a day": timedelta(days=1), "a week": timedelta(weeks=1)}
_CONFIDENCE_FILTERS = {
    "below 50%": DecisionFilter(confidence_below=0.5),
    "below 80%": DecisionFilter(confidence_below=0.8),
    "fallback": DecisionFilter(fallbacks_only=True),
}


class LogPage(LabPage):
    OPTION_COMMANDS = "router", "route", "since", "confidence"
    ACTION_COMMANDS = ("export",)
    REPORT_TITLE = "By route"

    def __init__(self) -> None:
        super().__init__()
        self._decisions: Sequence[Decision] | None = None  # newest first
        self._router = _ANY
        self._max_age = _ANY
        self._confidence = _ANY
        self._routes: tuple[str, ...] = ()

    def get_command_labels(self) -> dict[str, str]:
        if not self._decisions:
            return {}
        filters = {
            "router": ("router", self._router),
            "route": ("route", ", ".join(self._routes) or _ANY),
            "since": ("within", self._max_age),
            "confidence": ("confidence", self._confidence),
        }
        filter_labels = {
            name: f"{title}: {truncate_to_line(value.strip('()'), 14)} ▾" for name, (title, value) in filters.items()
        }
        return filter_labels | {"export": "Export"}

    def handle_activation(self) -> None:
        self._load_decisions()

    @work(group="read", exclusive=True)
    async def _load_decisions(self) -> None:
        try:
            log_contents = await self.app.run_task(lambda *_: read_log(self.workspace.root))
        except SetupError as error:
            self.app.report_error(error)
            return
        for note in log_contents.notes:
            self.notify(note, severity="warning", timeout=20)
        if self._decisions is None or len(log_contents.decisions) != len(self._decisions):
            self._decisions = log_contents.decisions[::-1]
            await self._show_matching_decisions()

    async def _show_matching_decisions(self) -> None:
        self.update_toolbars()
        if not (decisions := self._decisions):
            self.panes.show_report(render_intro(LOG_INTRO), listings=())
            self.show_status("No decisions yet.")
            return
        decision_filter = replace(
            _CONFIDENCE_FILTERS.get(self._confidence, DecisionFilter()),
            routes=self._routes,
            router="" if self._router == _ANY else self._router,
            since=None if self._max_age == _ANY else datetime.now(UTC) - _MAX_AGES[self._max_age],
        )
        matching = await self.app.run_task(lambda *_: list(filter(decision_filter.matches, decisions)))
        self.panes.show_report(render_decision_counts(matching), listings=[build_decisions_listing(matching)])
        self.panes.activate_listing_tab()
        total = format_count(len(decisions), "decision")
        self.show_status(f"{len(matching):,} of {total}" if len(matching) < len(decisions) else total)

    async def _select_values(self, title: str, counts: Counter[str], *, multiple: bool = False) -> list[str] | None:
        choices = {_ANY: "", **{name: f"{count:,}" for name, count in counts.most_common()}}
        return await self.app.push_screen_wait(PickerDialog(title, choices, multiple=multiple))

    async def handle_router_command(self) -> None:
        if selected := await self._select_values(
            "Router", Counter(decision.router.rpartition("/")[2] for decision in self._decisions or ())
        ):
            self._router = selected[0]
            await self._show_matching_decisions()

    async def handle_route_command(self) -> None:
        counts = Counter(route for decision in self._decisions or () for route in decision.routes or (ABSTAIN_LABEL,))
        if selected := await self._select_values("Routes", counts, multiple=True):
            self._routes = () if _ANY in selected else tuple(selected)
            await self._show_matching_decisions()

    async def handle_since_command(self) -> None:
        if selected := await self.app.push_screen_wait(
            PickerDialog("Logged within", dict.fromkeys([_ANY, *_MAX_AGES], ""))
        ):
            self._max_age = selected[0]
            await self._show_matching_decisions()

    async def handle_confidence_command(self) -> None:
        if selected := await self.app.push_screen_wait(
            PickerDialog("Confidence", dict.fromkeys([_ANY, *_CONFIDENCE_FILTERS], ""))
        ):
            self._confidence = selected[0]
            await self._show_matching_decisions()

    async def handle_export_command(self) -> None:
        decisions = self.panes.browser.matching_items[::-1]
        write_file = partial(export_decisions, decisions=decisions)
        await self.export_to_file(
            format_count(len(decisions), "decision"), "decisions.csv", write_file, [get_log_path(self.workspace.root)]
        )
