"""The course list, hints and the source diff."""

import difflib
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from routelings.course.catalog import Challenge
from routelings.course.progress import ChallengeProgress, CourseProgress
from routelings.course.starters import TodoHint
from routelings.views.formatting import render_hanging_indent, render_inline_code, render_plain

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def render_todo_dots(challenge: Challenge, challenge_progress: ChallengeProgress) -> Text:
    return Text.assemble(
        *(
            ("●", "green") if todo.number in challenge_progress.completed_todos else ("○", "dim")
            for todo in challenge.todos
        )
    )


def render_course(challenges: Sequence[Challenge], progress: CourseProgress) -> RenderableType:
    table = Table.grid(padding=(0, 2))
    for _ in range(4):
        table.add_column(no_wrap=True)
    next_challenge = progress.find_next_challenge()
    for challenge in challenges:
        challenge_progress = progress.get_challenge_progress(challenge)
        mark = (
            Text("✓", "green")
            if challenge_progress.passed
            else Text("→" if challenge == next_challenge else "", "bold blue")
        )
        name = Text.assemble((f"{challenge.id:<4}", "bold"), challenge.title)
        table.add_row(
            mark, name, render_todo_dots(challenge, challenge_progress), Text(f"start/{challenge.file}", "dim")
        )
    return table


def _render_hint_body(markdown: str) -> RenderableType:
    """Render prose and fenced code without a Markdown parser, whose import would dominate `hint`'s run time."""
    prose_and_code = markdown.replace("```python", "```").split("```")
    return Group(
        *(
            render_plain(part.strip("\n"), "cyan") if index % 2 else render_inline_code(_unwrap_lines(part))
            for index, part in enumerate(prose_and_code)
            if part.strip()
        )
    )


def _unwrap_lines(prose: str) -> str:
    return "\n".join(" ".join(paragraph.split()) for paragraph in prose.strip().split("\n\n"))


def render_hints(hints: Sequence[TodoHint], *, titled: bool = True) -> RenderableType:
    todo = hints[0].todo
    names = {"nudge": "nudge    ", "api": "the API  ", "solution": "the lines"}
    rows = (
        render_hanging_indent(Text(names[hint.stage], "bold yellow"), _render_hint_body(hint.text)) for hint in hints
    )
    title = Text.assemble((f"TODO {todo.number} ", "bold"), render_inline_code(todo.title))
    return Group(title, *rows) if titled else Group(*rows)


def compute_diff_lines(yours: str, reference: str, file: str) -> list[str]:
    sides = yours.splitlines(), reference.splitlines()
    return list(difflib.unified_diff(*sides, f"start/{file}", f"finish/{file}", lineterm=""))


def render_diff(lines: Sequence[str]) -> Text:
    return Text("\n").join(render_plain(line, _DIFF_STYLES.get(line[:1], "")) for line in lines)
