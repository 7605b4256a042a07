"""The lists of sample tickets and of sent tickets."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from routelings.core.text import escape_control_characters
from routelings.lab.playground.playground import Playground, PlaygroundTurn
from routelings.lab.playground.tickets import SampleTicket
from routelings.views.formatting import render_plain
from routelings.views.play import format_ticket_summary, render_turn_route
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import OptionList
from textual.widgets.option_list import Option

_MIN_SINGLE_LINE_WIDTH = 60


def _render_title(text: str) -> Text:
    title = render_plain(format_ticket_summary(text, 200))
    title.no_wrap = True
    title.overflow = "ellipsis"
    return title


def _render_turn_row(text: str, tag: Text) -> RenderableType:
    row = Table.grid(expand=True, padding=(0, 1))
    row.add_column(ratio=1, no_wrap=True)
    row.add_column(no_wrap=True, justify="right")
    row.add_row(_render_title(text), tag)
    return row


def _render_sample_row(sample: SampleTicket, *, show_tags: bool) -> Content:
    tag = sample.tag.ljust(12) if show_tags and sample.tag else ""
    return Content.assemble((tag, "dim"), escape_control_characters(format_ticket_summary(sample.title, 200)))


class _BaseTicketList(OptionList):
    DEFAULT_CSS = """
    _BaseTicketList, _BaseTicketList:focus {
        padding: 0 0 0 1; background: $background; background-tint: $background 0%; max-height: 100%;
        scrollbar-gutter: stable;
    }
    _BaseTicketList {
        & > .option-list--option-highlighted { background: $foreground 7%; color: $foreground; text-style: none; }
        &:focus > .option-list--option-highlighted { background: $primary 25%; color: $foreground; text-style: bold; }
        &:nocolor:focus > .option-list--option-highlighted { text-style: reverse; }
        & > .option-list--option { padding-right: 1; }
        & > .option-list--option-disabled { color: $text-muted; }
    }
    """

    def on_focus(self) -> None:
        self.ensure_highlight()

    def ensure_highlight(self) -> None:
        if self.highlighted is None:
            with self.prevent(OptionList.OptionHighlighted):
                self.action_first()


class SampleList(_BaseTicketList):
    DEFAULT_CSS = "SampleList { text-wrap: nowrap; text-overflow: ellipsis; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "screen.route_all_samples", "Route all", tooltip="Route all sample tickets without answering"),
    ]

    def __init__(self) -> None:
        super().__init__(id="tickets", classes="pane")
        self.border_subtitle = "enter sends · [@click=screen.route_all_samples]a routes all[/]"
        self._samples_by_row: list[SampleTicket | None] = []
        self._rendered_state: object = None

    @property
    def samples(self) -> list[SampleTicket]:
        return [sample for sample in self._samples_by_row if sample]

    @property
    def highlighted_sample(self) -> SampleTicket | None:
        return None if self.highlighted is None else self._samples_by_row[self.highlighted]

    def show_samples(self, groups: Mapping[str, Sequence[SampleTicket]], *, show_tags: bool) -> None:
        if (groups, show_tags) == self._rendered_state:
            return
        self._rendered_state = (groups, show_tags)
        previous_item = self.highlighted_sample
        self._samples_by_row = []
        options = []
        for heading, group in groups.items():
            if len(groups) > 1:
                self._samples_by_row.append(None)
                options.append(Option(Content.styled(heading, "underline"), disabled=True))
            self._samples_by_row += group
            options += [Option(_render_sample_row(sample, show_tags=show_tags)) for sample in group]
        with self.prevent(OptionList.OptionHighlighted):
            self.set_options(options)
            self.highlighted = (
                self._samples_by_row.index(previous_item)
                if previous_item and previous_item in self._samples_by_row
                else None
            )


class TurnList(_BaseTicketList):
    """The sent tickets: first those whose route changed, then newest first."""

    def __init__(self) -> None:
        super().__init__(id="earlier", classes="pane")
        self._turns: list[PlaygroundTurn] = []
        self._playground: Playground | None = None
        self._rendered_state: object = None

    @property
    def highlighted_turn(self) -> PlaygroundTurn | None:
        return self._turns[self.highlighted] if self._turns and self.highlighted is not None else None

    def show_turns(self, playground: Playground) -> None:
        self._playground = playground
        is_single_line = self.size.width >= _MIN_SINGLE_LINE_WIDTH
        turns = sorted(playground.turns, key=lambda turn: turn.has_route_changed)[::-1]
        routes = [render_turn_route(turn, playground.routes) for turn in turns]
        self.border_subtitle = self._format_summary(turns)
        if (turns, routes, is_single_line) == self._rendered_state:
            return
        self._rendered_state = (turns, routes, is_single_line)
        previous_item = self.highlighted_turn
        self._turns = turns
        rows = [
            _render_turn_row(turn.query.text, route)
            if is_single_line
            else Group(_render_title(turn.query.text), Text.assemble("  ", route))
            for turn, route in zip(turns, routes, strict=True)
        ]
        placeholder = Option("Sent tickets are listed here. Editing the prompt re-routes them.", disabled=True)
        self.set_options([*map(Option, rows)] or [placeholder])
        self.scroll_home(animate=False, immediate=True)
        if turns and self.has_focus:
            self.highlighted = turns.index(previous_item) if previous_item in turns else 0

    def _format_summary(self, turns: list[PlaygroundTurn]) -> str:
        if stale_count := sum(turn.is_stale for turn in turns):
            return f"[$text-warning @click=screen.reroute_turns]F5 re-routes {stale_count}[/]"
        if changed_count := sum(turn.has_route_changed for turn in turns):
            return f"[b $text-warning]{changed_count} of {len(turns)} changed route[/]"
        return "no route changed" if turns and self._playground and self._playground.is_edited else ""

    def on_resize(self) -> None:
        if self._playground:
            self.show_turns(self._playground)
