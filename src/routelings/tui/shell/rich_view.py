"""A widget for Rich renderables."""

from rich.console import Group, RenderableType
from textual.widgets import Static


class RichView(Static):
    """Maps ANSI colours to the theme. A `str` is never parsed as markup."""

    def __init__(self, *renderables: RenderableType, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(Group(*renderables), markup=False, id=id, classes=classes)
        self._streamed_size = 0, 0

    def set_renderables(self, *renderables: RenderableType) -> None:
        self.update(Group(*renderables))

    def update_streaming(self, renderable: RenderableType) -> None:
        """Show a frequently updated `renderable`, and trigger a layout only when its size changes."""
        console = self.app.console
        width = self.size.width
        height = len(console.render_lines(renderable, console.options.update_width(width), pad=False)) if width else -1
        self.update(Group(renderable), layout=(width, height) != self._streamed_size or not width)
        self._streamed_size = width, height
