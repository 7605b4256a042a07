"""The pane with the route diagram and the reasoning for the selected route."""

from rich.console import Group, RenderableType
from rich.text import Text
from routelings.lab.playground.jobs import QueryResult
from routelings.lab.playground.playground import Playground, PlaygroundTurn
from routelings.models.specs import uses_matcher
from routelings.runner.events import ABSTAIN_LABEL, ClassificationDetails, ErrorReport
from routelings.runner.jobs import REFERENCE_SIDE
from routelings.runner.record import CaseRecord
from routelings.tui.play.session import PlaySession
from routelings.tui.shell.mode_screen import TypedAppMixin
from routelings.tui.shell.rich_view import RichView
from routelings.views.diagram import RouteDiagram
from routelings.views.formatting import format_duration, render_inline_code, render_problem
from routelings.views.play import render_guess_result, render_reasoning

_MIN_LINE_COUNT = 3
_EDITED_PROMPT_LINK = "[$text-warning @click=screen.focus_pane('prompt')]edited prompt[/]"


class RoutePane(TypedAppMixin, RichView):
    DEFAULT_CSS = f"RoutePane {{ height: auto; min-height: {_MIN_LINE_COUNT + 2}; max-height: 50vh; padding: 0 1; }}"

    def __init__(self) -> None:
        super().__init__(Text("Loading the router…", "dim"), id="route", classes="pane")
        self.border_title = "Route"
        self.probabilities: dict[str, float] = {}  # of the displayed route
        self.classification: ClassificationDetails | None = None  # of the displayed route

    def show_session(self, session: PlaySession) -> None:
        """Show the submitted turn if it is at least as informative as the preview, otherwise the preview."""
        playground = session.playground
        previewer = session.previewer
        turn = session.submitted_turn
        preview = previewer.preview
        has_previewed_route = preview and preview.record.routes and previewer.previewed_text == session.ticket
        if turn and turn.sides and (turn.get_record().routes or turn.get_record().done or not has_previewed_route):
            self.show_turn(session, turn)
        elif previewer.problem:
            self.show_problem(previewer.problem)
        elif not previewer.is_loaded:
            self.show_idle(playground, "Loading the router…")
        elif session.is_route_hidden:
            self.show_idle(playground, "Quiz mode hides the preview. `Enter` asks you to predict the route.")
        elif preview:
            self.show_preview(session, preview)
        else:
            self.show_idle(playground, "The ticket's route is highlighted here.")

    def show_problem(self, problem: ErrorReport) -> None:
        self.border_title = "Route"
        self.border_subtitle = "reloads when the file is saved"
        self.set_renderables(render_problem(problem))

    def show_idle(self, playground: Playground, note: str) -> None:
        self._show_diagram(playground, "", CaseRecord(), [render_inline_code(note, "dim")])

    def show_preview(self, session: PlaySession, query_result: QueryResult) -> None:
        playground = session.playground
        record = query_result.record
        notes = [*render_reasoning(record.routes, playground.routes)]
        if record.problem:
            notes.append(render_problem(record.problem))
        elif not record.routes:
            notes.append(self._render_no_route_reason(session, is_blocked=query_result.is_blocked))
        self._show_diagram(playground, "preview" if record.routes else "", record, notes)

    def show_turn(self, session: PlaySession, turn: PlaygroundTurn) -> None:
        playground = session.playground
        record = turn.get_record()
        reference = turn.get_record(REFERENCE_SIDE)
        notes = [*render_reasoning(record.routes, playground.routes)]
        if turn.guess and record.routes:
            notes.insert(0, render_guess_result(turn.guess, record, playground.turns))
        if not record.routes:
            notes.append(self._render_unrouted_status(session, record))
        reference_labels = [label for route in reference.routes for label in route.labels or (ABSTAIN_LABEL,)]
        self._show_diagram(playground, "as sent" if record.routes else "", record, notes, reference_labels)

    def _render_unrouted_status(self, session: PlaySession, record: CaseRecord) -> RenderableType:
        if not record.done:
            return Text("Routing…", "dim")
        if record.problem:
            return Text("Failed before routing.", "dim")
        if record.stopped:
            return Text("Stopped.", "dim")
        return self._render_no_route_reason(session)

    def _render_no_route_reason(self, session: PlaySession, *, is_blocked: bool = False) -> RenderableType:
        """`is_blocked`: the preview stopped at a request for a model other than the matcher."""
        playground = session.playground
        challenge = playground.target.challenge
        if challenge and challenge.scored == "none":
            reason = "No routes: in a fixed chain, every request takes the same steps."
        elif is_blocked and session.settings.is_paid:
            reason = "No preview: this model may cost money. `Enter` sends the ticket."
        elif is_blocked and not uses_matcher(session.settings.model):
            reason = "No preview: only the matcher is fast enough. `Enter` sends the ticket."
        else:
            reason = "The file printed no `[route]` line."
            if is_blocked:
                reason = "No preview: the file needs more than the matcher before any `[route]` line. `Enter` runs it."
            if challenge and not playground.target.is_reference and not playground.prompt_explanation.options:
                reason += " Not solved yet? `Ctrl+O` has the reference."
        return render_inline_code(reason, "dim")

    def _show_diagram(
        self,
        playground: Playground,
        state: str,
        record: CaseRecord,
        notes: list[RenderableType],
        reference_labels: list[str] | None = None,
    ) -> None:
        steps = record.build_trace() if record.routes else []
        steps = [step for step in steps if step.span.name in playground.classifiers and step.request_spans]
        steps = steps[-1:] if len(record.routes) == 1 else steps[:1]  # a second opinion comes last, a planner first
        root_details = []
        if steps and (span := steps[0].request_spans[0]).end is not None:
            root_details = [span.name, format_duration(span.end - span.start)]
        self.border_title = " · ".join(filter(None, ("Route", state)))
        self.border_subtitle = _EDITED_PROMPT_LINK if playground.is_edited else ""
        screen_height = self.app.size.height
        extra_row_count = 1 if screen_height < 28 else 0
        diagram = RouteDiagram(
            root=steps[0].span.name if steps else playground.root_name,
            labels=playground.routes,
            selected_routes=record.routes,
            reference_labels=reference_labels or (),
            root_captions=root_details,
            side_panel=Group(*notes),
            max_rows=max(3, screen_height // 4 + extra_row_count),
        )
        self.probabilities = diagram.probabilities
        self.classification = record.routes[0].classification if record.routes else None
        # A new layout repaints the whole screen, which is too slow for a preview on every keystroke.
        console = self.app.console
        lines = console.render_lines(diagram, console.options.update(width=max(self.size.width, 1), height=None))
        self.update(diagram, layout=max(len(lines), _MIN_LINE_COUNT) != self.size.height)
