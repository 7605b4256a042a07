"""The checklist pane: each TODO's status from the latest check, and the revealed hints."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text
from routelings.course.catalog import Challenge, ChallengeTodo
from routelings.course.check_report import CheckReport
from routelings.course.progress import CourseProgress
from routelings.course.starters import build_hints
from routelings.tui.shell.mode_screen import TypedAppMixin
from routelings.tui.shell.rich_view import RichView
from routelings.views.checklist import render_check_mark, render_checklist
from routelings.views.course import render_hints
from routelings.views.formatting import render_hanging_indent, render_inline_code, render_problem
from textual.containers import VerticalScroll
from textual.content import Content


def _render_hints(todo: ChallengeTodo, hint_count: int) -> list[RenderableType]:
    from routelings.tui.learn.lesson_keys import replace_commands_with_keys

    return [
        render_hints([replace(hint, text=replace_commands_with_keys(hint.text))], titled=False)
        for hint in build_hints(todo)[:hint_count]
    ]


class ChecklistPane(TypedAppMixin, VerticalScroll):
    """Shows details for one TODO. In a small terminal, the others appear only as markers in the title."""

    DEFAULT_CSS = """
    ChecklistPane {
        height: auto; padding: 0 1;
        #hints, #newest-hint { background: $surface; padding: 0 1; }
    }
    """

    def __init__(self, challenge: Challenge, progress: CourseProgress) -> None:
        super().__init__(id="checklist", classes="pane")
        self._challenge = challenge
        self._progress = progress
        self._hinted_todo: ChallengeTodo | None = None
        self._status = ""
        self._live_check_count = 0
        self.check_report: CheckReport | None = None
        self.done_todo_numbers = progress.get_challenge_progress(challenge).completed_todos
        self._section_views = {
            name: RichView(id=name, classes="-empty other-todos" if name in ("before", "after") else "-empty")
            for name in ("problem", "before", "current", "hints", "newest-hint", "after")
        }

    def on_mount(self) -> None:
        self.app.call_after_first_frame(self, self._mount_sections)

    def _mount_sections(self) -> None:
        self._update_sections()
        self.mount_all(self._section_views.values())

    @property
    def has_passed(self) -> bool:
        return (
            self.check_report.passed
            if self.check_report
            else self._progress.get_challenge_progress(self._challenge).passed
        )

    def show_checking_status(self) -> None:
        self._show_status("checking…")

    @contextmanager
    def show_live_check_status(self) -> Iterator[None]:
        self._live_check_count += 1
        self._show_status(self._status)
        try:
            yield
        finally:
            self._live_check_count -= 1
            self._show_status(self._status)

    def _show_status(self, status: str) -> None:
        self._status = status
        self.border_subtitle = "checking live · esc stops" if self._live_check_count else status

    def show_check_report(self, report: CheckReport, progress: CourseProgress, check_time: str) -> None:
        has_changed = report != self.check_report
        self.check_report = report
        self._progress = progress
        if report.loaded:
            self.done_todo_numbers = report.completed_todos
        self._show_status(f"checked {check_time}")
        if has_changed:
            self._update_sections()
            self.scroll_home(animate=False)

    def show_hints(self, todo: ChallengeTodo | None, progress: CourseProgress) -> None:
        self._hinted_todo = todo
        self._progress = progress
        self._update_sections()
        self.call_after_refresh(self._scroll_to_newest_hint)

    def _scroll_to_newest_hint(self) -> None:
        """Show the whole hint, or its first lines if it is taller than the pane."""
        region = self._section_views["newest-hint"].virtual_region
        self.scroll_to(y=min(region.y, region.bottom - self.size.height), animate=False)

    def _update_sections(self) -> None:
        todos = self._challenge.todos
        report = self.check_report
        open_todos = [todo for todo in todos if todo.number not in self.done_todo_numbers]
        current_todo = self._hinted_todo if self._hinted_todo in open_todos else next(iter(open_todos), None)
        current_index = todos.index(current_todo) if current_todo else len(todos)
        sections: dict[str, list[RenderableType]] = {
            "problem": [render_problem(report.problem)] if report and report.problem else [],
            "before": [self._render_todo(todo) for todo in todos[:current_index]],
            "current": [],
            "hints": [],
            "newest-hint": [],
            "after": [self._render_todo(todo) for todo in todos[current_index + 1 :]],
        }
        if current_todo:
            sections["current"].append(self._render_todo(current_todo, with_details=True))
            hint_counts = self._progress.get_challenge_progress(self._challenge).hints_shown
            if hint_count := hint_counts.get(current_todo.number, 0):
                hints = _render_hints(current_todo, hint_count)
                sections["hints"] = hints[:-1]
                sections["newest-hint"] = hints[-1:]
        else:
            sections["current"].extend(self._render_solved_message())
        for name, renderables in sections.items():
            self._section_views[name].set_renderables(*renderables)
            self._section_views[name].set_class(not renderables, "-empty")
        markers = [
            ("●", "$success") if todo.number in self.done_todo_numbers else ("○", "$text-muted") for todo in todos
        ]
        self.border_title = Content.assemble("Checklist ", *markers, f" {len(self.done_todo_numbers)} of {len(todos)}")
        self.update_classes({"-passed": self.has_passed, "-hinting": bool(sections["newest-hint"])})

    def _render_todo(self, todo: ChallengeTodo, *, with_details: bool = False) -> RenderableType:
        is_done = todo.number in self.done_todo_numbers
        if self.check_report and self.check_report.loaded and (is_done or with_details):
            return render_checklist(replace(self._challenge, todos=(todo,)), self.check_report, with_problem=False)
        title = Text.assemble((f"TODO {todo.number} ", "bold"), render_inline_code(todo.title))
        return render_hanging_indent(render_check_mark(True) if is_done else Text("○", "dim"), title)

    def _render_solved_message(self) -> Iterator[RenderableType]:
        if self.has_passed:
            next_challenge = self._progress.find_next_challenge(after=self._challenge)
            next_step = (
                f"`Ctrl+N` opens {next_challenge.id}, {next_challenge.title}."
                if next_challenge
                else "The course is complete."
            )
            yield Text.assemble((f"★ {self._challenge.id} is solved. ", "bold green"), render_inline_code(next_step))
            yield Padding(
                render_inline_code("`Ctrl+R` runs it; `F7` shows the diff against the reference.", "dim"), (0, 2)
            )
