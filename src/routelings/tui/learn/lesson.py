"""The lesson pane and its interactive quiz question."""

import re
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from rich.console import Console, RenderableType
from rich.text import Text
from routelings.course.catalog import Challenge
from routelings.tui.shell.mode_screen import TypedAppMixin
from routelings.tui.shell.rich_view import RichView
from routelings.views.formatting import render_hanging_indent, render_inline_code
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup, VerticalScroll

_QUIZ_SECTION_PATTERN = re.compile(r"^(## Check your understanding\n).*?(?=^## |\Z)", re.MULTILINE | re.DOTALL)
_OPTION_LETTERS = "abcdef"


class _QuizOption(RichView):
    def __init__(self, on_select: Callable[[], None]) -> None:
        super().__init__()
        self._select_option = on_select

    def on_click(self) -> None:
        self._select_option()


class QuizQuestion(VerticalGroup):
    DEFAULT_CSS = """
    QuizQuestion {
        margin: 1 0;
        _QuizOption { margin-top: 1; pointer: pointer; }
        _QuizOption:hover { background: $foreground 8%; }
    }
    """

    def __init__(self, challenge: Challenge) -> None:
        super().__init__()
        self._challenge = challenge
        self._option_rows = [_QuizOption(partial(self.select_option, index)) for index in range(len(challenge.options))]
        self.selected_index: int | None = None

    def compose(self) -> ComposeResult:
        last_letter = _OPTION_LETTERS[len(self._option_rows) - 1]
        yield RichView(
            Text.assemble(
                render_inline_code(self._challenge.question, "bold"), (f"  Press a to {last_letter}, or click.", "dim")
            )
        )
        yield from self._option_rows
        self._update_options()

    def select_option(self, index: int) -> None:
        if index < len(self._option_rows):
            self.selected_index = index
            self._update_options()
            self.call_after_refresh(self.scroll_visible, animate=False)

    def _update_options(self) -> None:
        for index, (row, option) in enumerate(zip(self._option_rows, self._challenge.options, strict=True)):
            text = render_inline_code(option.text)
            if index == self.selected_index:
                feedback = ("\n✓ Correct. ", "bold green") if option.right else ("\n✗ Not quite. ", "bold red")
                text = Text.assemble(text, feedback, render_inline_code(option.why, "italic"))
            row.set_renderables(render_hanging_indent(Text(f" {_OPTION_LETTERS[index]} ", "bold blue reverse"), text))


def _format_key_guide(challenge: Challenge, lesson: str) -> str:
    guide = "`Ctrl+T` jumps to the next TODO, `Ctrl+S` saves and checks, and `Ctrl+K` runs your own query."
    if "F3" in lesson or "F4" in lesson:
        guide += f" In Play and Lab, `Ctrl+O` selects your {challenge.id}."
    return f"{guide} In Play, `F6` sets the options." if "F3" in lesson else guide


def _prerender_markdown(sections: list[str]) -> list[RenderableType]:
    from routelings.tui.learn.lesson_markdown import LessonMarkdown

    renderables: list[RenderableType] = [LessonMarkdown(section) for section in sections]
    for renderable in renderables:
        Console().render_lines(renderable)  # loads the lexers
    return renderables


class LessonPane(TypedAppMixin, VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(letter, f"select_answer({index})", show=False) for index, letter in enumerate(_OPTION_LETTERS)
    ]
    DEFAULT_CSS = """
    LessonPane {
        padding-left: 1; scrollbar-gutter: stable;
        & > * { max-width: 90; }
        #key-guide { background: $surface; padding: 0 1; margin-bottom: 1; }
    }
    """

    def __init__(self, challenge: Challenge) -> None:
        super().__init__(id="lesson", classes="pane")
        self._challenge = challenge

    def on_show(self) -> None:
        if not self.children:
            self.app.call_after_first_frame(self, self._mount_lesson)

    @work(exclusive=True)
    async def _mount_lesson(self) -> None:
        from routelings.tui.learn.lesson_keys import replace_commands_with_keys

        lesson = replace_commands_with_keys(self._challenge.lesson)
        text_before_quiz, *rest = _QUIZ_SECTION_PATTERN.split(lesson, maxsplit=1)
        heading, text_after_quiz = rest or ("## Check your understanding\n", "")
        renderables = await self.app.run_task(
            lambda *_: _prerender_markdown([text_before_quiz + heading, text_after_quiz])
        )
        key_guide = render_inline_code(_format_key_guide(self._challenge, lesson))
        if not self.children:
            self.mount(
                RichView(key_guide, id="key-guide"),
                RichView(renderables[0]),
                QuizQuestion(self._challenge),
                RichView(renderables[1]),
            )

    def action_select_answer(self, index: int) -> None:
        """Select option `index` only while the quiz is visible, so that accidental typing reveals no answer."""
        for question in self.query(QuizQuestion):
            if question.region.overlaps(self.region):
                question.select_option(index)
