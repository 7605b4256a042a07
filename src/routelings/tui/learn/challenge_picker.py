"""The dialog that lists the challenges with their progress."""

from rich.table import Table
from rich.text import Text
from routelings.course.catalog import Challenge, load_challenges
from routelings.course.progress import CourseProgress
from routelings.tui.shell.dialogs import Dialog
from routelings.tui.shell.rich_view import RichView
from routelings.views.course import render_todo_dots
from routelings.views.formatting import render_inline_code, render_plain
from textual.app import ComposeResult
from textual.widgets import OptionList


class ChallengePicker(Dialog[Challenge]):
    KEY_HINTS = "↑↓ select · enter open · esc close"
    DEFAULT_CSS = """
    ChallengePicker {
        #dialog { padding: 1 1 0 1; }
        OptionList, OptionList:focus { background: $surface; background-tint: $surface 0%; max-height: 62vh; }
        OptionList > .option-list--option-highlighted, OptionList:focus > .option-list--option-highlighted {
            background: $primary 25%; color: $foreground; text-style: bold;
        }
        OptionList:nocolor:focus > .option-list--option-highlighted { text-style: bold reverse; }
        #summary { height: 5; padding: 0 1; border-top: solid $foreground 20%; }
    }
    """

    def __init__(self, progress: CourseProgress, current_challenge: Challenge | None) -> None:
        self._challenges = load_challenges()
        solved_count = sum(progress.get_challenge_progress(challenge).passed for challenge in self._challenges)
        super().__init__(f"The course: {solved_count} of {len(self._challenges)} solved")
        self._progress = progress
        self._current_challenge = current_challenge or progress.find_next_challenge() or self._challenges[0]

    def compose_body(self) -> ComposeResult:
        options = OptionList(*map(self._render_challenge, self._challenges), compact=True)
        options.highlighted = self._challenges.index(self._current_challenge)
        yield options
        yield RichView(id="summary")

    def _render_challenge(self, challenge: Challenge) -> Table:
        challenge_progress = self._progress.get_challenge_progress(challenge)
        row = Table.grid(padding=(0, 1), expand=True)
        for column_options in ({"width": 2}, {"width": 3}, {"ratio": 1}, {"width": 19}, {"width": 5}):
            row.add_column(no_wrap=True, **column_options)  # type: ignore[arg-type]
        if challenge_progress.passed:
            marker = Text(" ✓", "green")
        elif challenge == self._current_challenge:
            marker = Text(" →", "blue")
        else:
            marker = Text()
        file_label = render_plain(f"start/{challenge.file}", "dim")
        row.add_row(
            marker,
            Text(challenge.id, "bold"),
            render_plain(challenge.title),
            file_label,
            render_todo_dots(challenge, challenge_progress),
        )
        return row

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        challenge = self._challenges[event.option_index]
        completed_todos = self._progress.get_challenge_progress(challenge).completed_todos
        todo = next((todo for todo in challenge.todos if todo.number not in completed_todos), None)
        next_step = render_inline_code(
            f"Next: TODO {todo.number}, {todo.title}" if todo else "Every TODO is done.", "dim"
        )
        self.query_one("#summary", RichView).set_renderables(render_inline_code(challenge.summary), next_step)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._challenges[event.option_index])
