"""Markdown rendering for lessons. The import is slow, so the lesson pane runs it in a background thread."""

from typing import ClassVar

from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement
from rich.segment import Segment
from rich.style import Style
from rich.syntax import ANSISyntaxTheme, Syntax
from rich.text import Text
from rich.theme import Theme

_MARKDOWN_THEME = Theme(
    {
        "markdown.code": "cyan",
        "markdown.h1": "bold magenta",
        "markdown.h2": "bold blue",
        "markdown.h3": "bold",
        "markdown.item.bullet": "blue",
        "markdown.item.number": "blue",
        "markdown.block_quote": "italic",
    }
)

# The keys are Pygments token types. The colours match the editor's.
_STYLES_BY_TOKEN_TYPE = {
    ("Keyword",): "magenta",
    ("Operator", "Word"): "magenta",
    ("Literal", "String"): "green",
    ("Literal", "Number"): "yellow",
    ("Name", "Function"): "blue",
    ("Name", "Builtin"): "blue",
    ("Name", "Class"): "cyan",
    ("Comment",): "bright_black italic",
}
_SYNTAX_THEME = ANSISyntaxTheme({token_type: Style.parse(style) for token_type, style in _STYLES_BY_TOKEN_TYPE.items()})


class _LeftAlignedHeading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.justify = "left"
        yield self.text


class _BarredCodeBlock(CodeBlock):
    """A code block with a left border instead of a background colour."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip()
        if self.lexer_name == "text":
            text = Text(code)
        else:
            text = Syntax(code, self.lexer_name, theme=_SYNTAX_THEME).highlight(code)
        text.rstrip()
        text.no_wrap = False
        text.overflow = "fold"
        for line in console.render_lines(text, options.update(width=max(options.max_width - 2, 1), height=None)):
            yield from (
                Segment("$ " if self.lexer_name == "sh" else "▏ ", console.get_style("dim")),
                *line,
                Segment.line(),
            )


class _StyledMarkdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {
        "heading_open": _LeftAlignedHeading,
        "fence": _BarredCodeBlock,
        "code_block": _BarredCodeBlock,
    }


class LessonMarkdown:
    """Caches the rendered segments per width, because Textual re-renders on every layout change."""

    def __init__(self, markdown: str) -> None:
        self._markdown = _StyledMarkdown(markdown, hyperlinks=False)
        self._segments_by_width: dict[int, list[Segment]] = {}

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = options.max_width
        if width not in self._segments_by_width:
            themed_console = Console(theme=_MARKDOWN_THEME, width=width, highlight=False, legacy_windows=False)
            self._segments_by_width[width] = list(themed_console.render(self._markdown))
        return self._segments_by_width[width]
